"""Classical and learned equalisers behind one scikit-learn interface."""
