"""The papers' studies. Each module or package here is one, and has `run(run, quick, seed)`."""
