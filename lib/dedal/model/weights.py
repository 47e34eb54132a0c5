"""The types of a model's weights."""

from collections.abc import Mapping

from dedal.dp.forms import Array

type Modules = dict[str, dict[str, Array]]  # as Haiku keeps them: by module, and then by name
type Readable = Mapping[str, dict[str, Array]]  # likewise, but perhaps still on disk
type Weights = dict[str, Modules]  # by the model's part
