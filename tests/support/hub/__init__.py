"""A loopback stand-in for the Hugging Face Hub's dataset repos, for the real clients to talk to.

The tokens hf_write, hf_read and hf_none apply to every repo. A private or missing repo gives 401
without a token and 404 to a token without access; writing with a read token gives 403.

Its replies are modelled on the clients' source, not on recorded traffic. It has no Xet uploads,
multipart uploads, quotas or rate limits, and it checks a card with four patterns.
"""

from support.hub.server import Hub

__all__ = ["Hub"]
