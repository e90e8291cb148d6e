# The Python interface of the limits that combine several bins.
#
# Requires methods/combined_asymptotic.pxi, runtime/ndarray.pxi.

cdef enum:
    BAYES_LIMIT, BAYES_INTERVAL, ASYMPTOTIC_LIMIT, ASIMOV_SIGNAL

COMBINED_TASKS = {
    "bayes": BAYES_LIMIT,
    "interval": BAYES_INTERVAL,
    "asymptotic-cls": ASYMPTOTIC_LIMIT,
    "asimov": ASIMOV_SIGNAL,
}


def solve_combined_rows(
    str task, const double[:, :, ::1] bins, const double[:, ::1] settings, double[:, ::1] ends
):
    """Write each row's lower and upper end, as a total signal in counts. NaN reports a failure.

    `bins` holds a row's counts, backgrounds, background errors and signal shares, and `settings`
    its efficiency error, z and ln α. All are valid, and none is NaN.
    """
    cdef int kind = COMBINED_TASKS[task]
    cdef Bins row_bins
    cdef CombinedPosterior posterior
    cdef Py_ssize_t row
    with nogil:
        for row in range(bins.shape[0]):
            row_bins = Bins(
                bins.shape[2],
                &bins[row, 0, 0],
                &bins[row, 1, 0],
                &bins[row, 2, 0],
                &bins[row, 3, 0],
            )
            ends[row, 0] = 0
            if kind == ASYMPTOTIC_LIMIT or kind == ASIMOV_SIGNAL:
                ends[row, 1] = solve_asymptotic_limit(
                    &row_bins,
                    settings[row, 0],
                    settings[row, 1],
                    settings[row, 2],
                    kind == ASIMOV_SIGNAL,
                )
                continue
            init_combined_posterior(&posterior, &row_bins, settings[row, 0], settings[row, 2])
            if kind == BAYES_LIMIT:
                ends[row, 1] = solve_combined_quantile(&posterior, UPPER, settings[row, 2], NAN)
            else:
                solve_combined_interval(&posterior, settings[row, 2], &ends[row, 0], &ends[row, 1])
