"""From a catalogue of counts to a journal's table, in one step.

Every catalogue passes through four stages, each a subpackage: `read`, `resolve`, `compute` and
`format`.

Examples
--------
>>> from countlimits import catalogue
>>> sources = {"name": ["A", "B"], "counts": [25, 3], "bkg": [2.5, 1.5]}
>>> result = catalogue.analyse(sources, n_obs="counts", background="bkg")
>>> result.columns[3:]
('net', 'significance', 'detected', 'lower', 'upper', 'upper_limit')
>>> result.write("sources.tex", style="aastex")  # doctest: +SKIP
"""

from countlimits.catalogue.analysis import analyse
from countlimits.catalogue.result import Catalogue
from countlimits.catalogue.streaming import Report, analyse_to_file

__all__ = ["Catalogue", "Report", "analyse", "analyse_to_file"]
