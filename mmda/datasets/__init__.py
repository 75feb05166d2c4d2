"""Finding, reading, caching and sampling images."""

from mmda.datasets.cache import TensorCache
from mmda.datasets.image_set import ImageSet
from mmda.datasets.images import ImageFormat
from mmda.datasets.task import Task, load_task

__all__ = ['ImageFormat', 'ImageSet', 'Task', 'TensorCache', 'load_task']
