"""NIN with and without dropout between its mlpconvs, as curves (the NIN paper, section 4.2)."""

from experiment import Experiment
from matplotlib.figure import Figure

experiment = Experiment(__doc__)
figure = Figure()
axes = figure.subplots()
for rate, colour in ((0.0, "C0"), (0.5, "C1")):
    models = experiment.train("nin", head="gap", dropout=rate)
    print(f"dropout {rate}", experiment.test_error(models), flush=True)
    for key, split, style in (("accuracy", "training", "--"), ("val_accuracy", "validation", "-")):
        errors = [100 * (1 - accuracy) for accuracy in models[0].history.history[key]]
        axes.plot(range(1, len(errors) + 1), errors, style, color=colour, label=f"{split}, dropout {rate}")
axes.set(xlabel="epoch", ylabel="error %")
axes.legend()
figure.savefig(experiment.out / "dropout.png")
