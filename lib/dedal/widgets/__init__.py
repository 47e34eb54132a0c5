"""Views for notebooks. Where nobody is watching, as under papermill, each is a picture."""

from dedal.widgets.explorer import Explorer
from dedal.widgets.family import FamilyView
from dedal.widgets.hits import HitTable
from dedal.widgets.playground import Playground

__all__ = ["Explorer", "FamilyView", "HitTable", "Playground"]
