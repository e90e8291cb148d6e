"""The options that control how a table is read."""

from dataclasses import dataclass
from numbers import Integral

__all__ = ["ReadOptions"]


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a file, where its content does not show it.

    Parameters
    ----------
    input_format : str, optional
        The name of the format, in any letter case. By default the content identifies it.
    delimiter : str, optional
        The character between the cells of a text file. A space stands for any whitespace.
    decimal : {".", ","}, optional
        The decimal mark. The other character may then separate thousands.
    encoding : str, optional
        The encoding of a text file or of FITS strings. The default is UTF-8.
    hdu : int or str, optional
        The number or name of a table in a FITS file or a VOTable.
    sheet : int or str, optional
        The name of a workbook's sheet, or its number from 1.
    vector_index : int, optional
        The element to take from numeric columns whose cells are vectors, from 0.

    Raises
    ------
    ValueError
        If `delimiter`, `decimal`, `encoding` or `vector_index` is invalid.
    """

    input_format: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    hdu: int | str | None = None
    sheet: int | str | None = None
    vector_index: int | None = None

    def __post_init__(self) -> None:
        delimiter, index = self.delimiter, self.vector_index
        if delimiter is not None and (
            len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n'
        ):
            raise ValueError(
                f"delimiter must be one character, such as ';', but it is {delimiter!r}."
            )
        if self.decimal not in (None, ".", ","):
            raise ValueError(f"decimal must be '.' or ',', but it is {self.decimal!r}.")
        if index is not None and (not isinstance(index, Integral) or index < 0):
            raise ValueError(f"vector_index must be an integer from 0 up, but it is {index!r}.")
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise ValueError(f"There is no text encoding called {self.encoding!r}.") from None
