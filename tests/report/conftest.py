from support.runs import lab, no_page

__all__ = ["lab", "no_page"]
