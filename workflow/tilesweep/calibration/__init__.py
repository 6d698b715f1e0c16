"""Tables of timings: predicting them, and fitting the model's constants to them."""
