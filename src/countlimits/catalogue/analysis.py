"""The entry point `analyse`, whose keywords are the fields of `Options`."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, Protocol, overload

from countlimits.catalogue.dask_frames import analyse_dask_frame, is_dask_frame
from countlimits.catalogue.options import Options
from countlimits.catalogue.pipeline import Pipeline
from countlimits.catalogue.result import Catalogue

__all__ = ["analyse"]


class _DaskFrame(Protocol):
    @property
    def npartitions(self) -> int: ...


class _Analyse[**P](Protocol):
    @overload
    def __call__[T: _DaskFrame](self, data: T, *args: P.args, **kwargs: P.kwargs) -> T: ...
    @overload
    def __call__(self, data: object, *args: P.args, **kwargs: P.kwargs) -> Catalogue: ...


def _accept_fields_of[**P](
    options_class: Callable[P, Options],
) -> Callable[[Callable[[Any, Options], Any]], _Analyse[P]]:
    """Turn ``function(data, options)`` into a function of `data` and the options' fields."""

    def decorate(function: Callable[[Any, Options], Any]) -> Any:
        @wraps(function)
        def wrapper(data: Any, *args: Any, **kwargs: Any) -> Any:
            return function(data, options_class(*args, **kwargs))

        signature = inspect.signature(function)
        fields = inspect.signature(options_class).parameters.values()
        parameters = [signature.parameters["data"], *fields]
        wrapper.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        return wrapper

    return decorate


@_accept_fields_of(Options)
def analyse(data: Any, options: Options) -> Catalogue | Any:
    """Give every row of a catalogue a significance, an error bar and an upper limit.

    Each numeric argument is the name of a column, the name of a header keyword, or one number for
    all rows. Names match in any letter case.

    Parameters
    ----------
    data : path or table
        A file in any supported format; a pandas, Polars, Dask, Arrow or astropy table; or a dict
        of columns. It is never changed.
    n_obs : str
        The column of counts, background included.
    background : str or float, optional
        A known background, in counts. Give 0 for none.
    n_off, ratio : str or float, optional
        In place of `background`, a measured one: the counts in the off region, and the on
        exposure over the off exposure.
    source_area, background_area : str or float, optional
        In place of `ratio`, which is their quotient.
    background_error : str or float, optional
        The standard deviation of `background`, in counts, or relative to it as in "20%".
    efficiency, efficiency_error : str or float, optional
        The counts for one unit of signal, and its absolute standard deviation. The efficiency
        divides the net counts and all their bounds.
    error_model : {"gamma", "lognormal", "gaussian"}, optional
        The distribution of both uncertainties, as for `poisson.upper_limit`.
    detect, errors, limit : str, optional
        The confidences of a detection, of the error bars and of the upper limits, such as "3sigma"
        or "90%". The defaults are 3σ, 1σ and 3σ.
    method : str, optional
        The method of the error bars and upper limits: one of those of `poisson.interval`, or of
        `onoff.interval` with `n_off`, or of `binomial.interval` with `trials`.
    detect_method, errors_method, limit_method : str, optional
        The method of one step. Detection takes those of `poisson.significance`, or of
        `onoff.significance` with `n_off`.
    exposure : str or float, optional
        It divides the net counts to give `rate`.
    exposure_unit : str, optional
        The default is the column's own unit, or a unit of time in brackets after its name. With
        neither, the rate has no unit, and a flux is refused.
    per : float, optional
        Give rates per this much exposure, such as 100_000.
    psf_fraction, off_psf_fraction : str or float, optional
        The fractions of a source's counts that fall in the on and off regions.
    correction : str or float, optional
        A factor that multiplies the net counts. Without an exposure, it and the PSF fractions give
        `corrected`.
    flux_factor : str or float, optional
        The flux of a source of 1 count/s, or of 1 count if there is no exposure.
    flux_unit : str, optional
        The unit of `flux`.
    limit_bands : bool, default False
        Whether to add `expected_limit` with its ±1σ and ±2σ bands, `clb` and `p_value`.
    expected_counts : str or float, optional
        Add `ratio`, the net counts over these. `significance` then tests it against 1.
    trials : str or float, optional
        Give the binomial `fraction`, with `n_obs` as the successes, in place of other results.
    group_by : str or list of str, optional
        Give one row for each value of these columns, from the sums of its rows.
    prefix : str, optional
        The start of every result's name, for a catalogue that has a column of the same name.
    units : mapping of str to str, optional
        Units for input columns, by name, in place of any that they have.
    input_format : str, optional
        The file's format, such as "csv" or "fits". By default its content decides.
    delimiter, decimal, encoding : str, optional
        For a text file that does not show them: the character between cells, the decimal mark
        ("." or ","), and the encoding if it is not UTF-8. The last applies to FITS cells too.
    hdu, sheet : int or str, optional
        The table of a FITS or VOTable file, or the sheet of a workbook, by number or name.
    vector_index : int, optional
        The element to analyse, from 0, of columns that hold a vector in each cell.

    Returns
    -------
    Catalogue or dask.dataframe.DataFrame
        The input's columns, then `net`, `significance`, `detected`, `lower`, `upper` and
        `upper_limit`, then the results that options add. A result is missing where a cell that it
        needs is. A Dask data frame gives another one, which is not yet computed.

    Raises
    ------
    ValueError
        If the options conflict, or a cell is invalid. The message has its row, column and value.

    See Also
    --------
    analyse_to_file : The same analysis in bounded memory.

    Notes
    -----
    With n counts, a background b, an efficiency ε, PSF fractions f and g, an on/off ratio α, a
    correction c and an exposure t, ``net`` is (n − b)/ε and ``rate`` is net · c / ((f − αg) · t).
    Error bars and limits are scaled by the same factors.

    Examples
    --------
    >>> sources = {"name": ["A", "B"], "counts": [25, 0], "bkg": [2.5, 1.5]}
    >>> result = analyse(sources, n_obs="counts", background="bkg", limit="90%")
    >>> result["detected"].tolist()
    [True, False]
    >>> result["upper_limit"].round(3).tolist()
    [30.211, 2.303]
    """
    if is_dask_frame(data):
        return analyse_dask_frame(data, options)
    return Catalogue(Pipeline(options).run(data))
