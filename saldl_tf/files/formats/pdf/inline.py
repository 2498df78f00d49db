"""Makes objects of the images that lie inline in a page's content, so that they can be replaced."""

from collections.abc import Container

import pikepdf
from pikepdf import Name


class InlineImages:
    """Turns those of every page into objects. An object takes more bytes, so that can be undone."""

    def __init__(self, pdf: pikepdf.Pdf) -> None:
        self._pdf, self._last_object = pdf, pdf.make_indirect(pikepdf.Dictionary()).objgen[0]
        self._contents = [page.get(Name.Contents) for page in pdf.pages]
        for page in pdf.pages:
            page.externalize_inline_images(0)

    def __contains__(self, item: object) -> bool:
        return isinstance(item, pikepdf.Stream) and item.objgen[0] > self._last_object

    def put_back(self, but_for: Container[int]) -> None:
        """On all pages except those with these numbers."""
        for number, (page, contents) in enumerate(zip(self._pdf.pages, self._contents, strict=True), 1):
            if number not in but_for and page.get(Name.Contents) in self:
                page.Contents = contents
                images = page.Resources.XObject
                for name in [name for name, image in images.items() if image in self]:
                    del images[name]
