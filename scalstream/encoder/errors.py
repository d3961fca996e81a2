"""The one error that loading an encoder raises."""


class EncoderUnavailableError(ValueError):
    """The model cannot be fetched, or is not one that can be run."""

    def __init__(self, name: str, cause: object) -> None:
        super().__init__(name, str(cause).strip().partition("\n")[0] or type(cause).__name__)

    def __str__(self) -> str:
        return 'the encoder "{}" cannot be loaded: {}'.format(*self.args)
