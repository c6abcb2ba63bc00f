"""Downloads through Xet. A large file is one container of chunks, named by its SHA-256.

Faults strike "xet-read-token", "reconstructions" and "GET /_xorb".
"""

import re
import time

from support.hub.faults import HubError
from support.hub.routes import API, Handler
from support.hub.transport import route

CHUNK = 60_000


class XetHandler(Handler):
    def chunks(self, name):
        """Each chunk after its header: a version, its size, no compression, and its size again."""
        data = next(self.server.root.glob(f"repos/*/*/blobs/{name}")).read_bytes()
        parts = (data[at : at + CHUNK] for at in range(0, len(data), CHUNK))
        return [(b"\0" + len(part).to_bytes(3, "little")) * 2 + part for part in parts]

    @route(f"GET {API}/xet-read-token/.+", "read")
    def xet_token(self, repo):
        url, expiry = f"{self.server.url}/_xet", int(time.time()) + 900
        headers = {"X-Xet-Cas-Url": url, "X-Xet-Access-Token": "xet"}
        headers["X-Xet-Token-Expiration"] = expiry
        self.send_json({"casUrl": url, "accessToken": "xet", "exp": expiry}, headers=headers)

    @route(r"GET /_xet/v\d/reconstructions/(?P<name>\w+)")
    def reconstruction(self, name):
        chunks = self.chunks(name)
        size = sum(len(chunk) - 8 for chunk in chunks)
        if int(re.match(r"bytes=(\d+)", self.headers.get("Range", "bytes=0"))[1]) >= size:
            raise HubError(416, "Past the end")
        url = f"{self.server.url}/_xorb/{name}?Signature=MADE-UP-SECRET"
        span, whole = (
            {"start": 0, "end": len(chunks)},
            {"start": 0, "end": sum(map(len, chunks)) - 1},
        )
        return {
            "offset_into_first_range": 0,
            "terms": [{"hash": name, "unpacked_length": size, "range": span}],
            "xorbs": {name: [{"url": url, "ranges": [{"chunks": span, "bytes": whole}]}]},
            "fetch_info": {name: [{"range": span, "url": url, "url_range": whole}]},
        }

    @route(r"GET /_xorb/(?P<name>\w+)")
    def xorb(self, name):
        data = b"".join(self.chunks(name))
        self.send(206, {"Content-Range": f"bytes 0-{len(data) - 1}/{len(data)}"}, len(data), [data])
