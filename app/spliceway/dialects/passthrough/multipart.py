"""Find a field in a multipart form. It is edited in place, so that files pass through byte for byte."""

import re
from email.message import Message


def find_field(body: bytes, content_type: str, name: bytes) -> slice | None:
    """Where the field's value lies."""
    header = Message()
    header["content-type"] = content_type
    delimiter = b"\r\n--" + header.get_boundary("").encode(errors="replace")
    disposition = re.compile(rb'(?i)\ncontent-disposition: *form-data; *name="?%b"?\s*\r' % name)
    start = body.find(delimiter[2:])
    while start >= 0 and (head_end := body.find(b"\r\n\r\n", start)) >= 0:
        end = body.find(delimiter, head_end)
        if end >= 0 and disposition.search(body, start, head_end + 1):
            return slice(head_end + 4, end)
        start = end
    return None
