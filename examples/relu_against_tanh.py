"""Epochs to 25% training error in a four-layer network, with ReLU and with tanh (the AlexNet paper, section 3.1)."""

from experiment import Experiment

experiment = Experiment(__doc__)
# Batch norm would hide the saturation that the experiment is about.
plain = {"rich": False, "optimizer": "sgd", "momentum": 0.9, "learning_rate": 0.01, "schedule": "constant"}
for activation in ("relu", "tanh"):
    for model in experiment.train("convnet", {**plain, "label_smoothing": 0.0}, activation=activation, head="fc"):
        accuracies = model.history.history["accuracy"]
        reached = (epoch for epoch, accuracy in enumerate(accuracies, 1) if accuracy >= 0.75)
        print(activation, next(reached, f"more than {len(accuracies)}"), "epochs", flush=True)
