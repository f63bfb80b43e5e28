"""Classical estimators that predict a fading gain one step ahead from its noisy past."""
