import base64


def bytes_as_text(data: bytes) -> str:
    r"""Text is often kept in a field of bytes. Anything else is shown in base64.

    >>> bytes_as_text("é".encode()), bytes_as_text(b"\xff")
    ('é', '/w==')
    """
    try:
        return data.decode()
    except UnicodeDecodeError:
        return base64.b64encode(data).decode()
