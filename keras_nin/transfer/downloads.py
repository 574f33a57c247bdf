"""The files of the large teachers, from Hugging Face or from a local folder."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from keras_nin_lite.files import PathLike


@dataclass(frozen=True)
class HubFile:
    repository: str
    name: str
    sha256: str

    def fetch(self, folder: PathLike | None = None) -> Path:
        """The file in `folder`, or else in the Hugging Face cache, after a download if need be."""
        path = Path(folder, self.name) if folder else self._download()
        with path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != self.sha256:
                raise ValueError(f"{path} is damaged, or is not {self.repository}'s. Delete it and get it again.")
        return path

    def _download(self) -> Path:
        import huggingface_hub  # Slow to import, and most work does not need it.

        if isinstance(cached := huggingface_hub.try_to_load_from_cache(self.repository, self.name), str):
            return Path(cached)
        try:
            return Path(huggingface_hub.hf_hub_download(self.repository, self.name))
        except Exception as error:  # The hub's client and its HTTP library each have their own.
            raise OSError(
                f"Cannot download {self.repository} ({type(error).__name__}). Without a network, put its {self.name} "
                f"from https://huggingface.co/{self.repository} in a folder, and name that folder instead."
            ) from error
