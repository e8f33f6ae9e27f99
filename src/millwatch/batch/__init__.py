"""A plant's archive through one model: on this computer's cores or on a cluster, and resumed after a stop."""

from millwatch.batch.predicting import predict_files

__all__ = ["predict_files"]
