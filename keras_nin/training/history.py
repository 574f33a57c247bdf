"""A run's figures, epoch by epoch."""

from collections.abc import Mapping


class History(dict[str, list[float]]):
    @property
    def epochs_done(self) -> int:
        return len(self.get("loss", ()))

    def add_epoch(self, figures: Mapping[str, float]) -> None:
        for name, value in figures.items():
            self.setdefault(name, []).append(float(value))
