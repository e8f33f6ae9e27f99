"""What a user may set for `cwt-resnet`."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from millwatch.methods.method import Settings

IMAGENET, SCRATCH = "imagenet", "scratch"

# A path from Python is kept as text, so that the model file can hold it.
_PathText = Annotated[str, BeforeValidator(str), Field(min_length=1)]


class CwtResnetSettings(Settings):
    """The settings of `cwt-resnet`. Where one is None, the recipe decides."""

    recipe: Literal["quick", "paper"] = Field("quick", description="minutes on a CPU, or the paper's Table 6")
    backbone: str = Field("resnet50.a1_in1k", description="the name of a timm network")
    weights: _PathText = Field(IMAGENET, description="imagenet, scratch, or a file of the backbone's weights")
    image_size: int = Field(224, ge=32, le=512, description="the rows and columns of a scalogram")
    alpha: float = Field(4.0, ge=0, description="how many times the idle noise's power is subtracted")
    beta: float = Field(0.01, ge=0, le=1, description="the share of the idle noise's power that is left")
    epochs: int | None = Field(None, ge=1, description="passes over the training windows")
    closing_epochs: int | None = Field(None, ge=0, description="last passes, with the validation windows too")
    batch_size: int | None = Field(None, ge=2, description="windows a step")
    learning_rate: float | None = Field(None, gt=0, description="the optimiser's largest learning rate")
    gain_db: float = Field(2.0, ge=0, le=40, description="the quick recipe's random gain, either way")
    eight_bit: bool = Field(True, description="predict in 8 bits if the validation windows agree")
    device: str = Field("auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$", description="auto, cpu, cuda or cuda:N")
    precision: Literal["auto", "float32", "bfloat16", "float16"] = Field(
        "auto", description="the arithmetic of training"
    )
    threads: int | None = Field(None, ge=1, le=1024, description="CPU threads for training")
    checkpoints: _PathText | None = Field(None, description="a folder in which to save each epoch")
