"""The compiled core: one translation unit, built once for each instruction set.

Kernels work on batches of up to LANE_COUNT elements, called lanes. Most steps are plain loops
over the lanes whose body has no branch, which the C compiler turns into SIMD. A scalar call is a
batch of one. No lane's result depends on its neighbours, down to the last bit.

Each file uses only files that are included before it, and names them in its header.
"""

include "simd/lanes.pxi"
include "simd/polynomials.pxi"
include "simd/elementary.pxi"
include "special/densities.pxi"
include "special/tails.pxi"
include "special/roots.pxi"
include "special/quantiles.pxi"
include "special/beta.pxi"
include "special/quadrature.pxi"
include "special/nuisance.pxi"
include "special/mixed_poisson.pxi"
include "runtime/batch.pxi"
include "runtime/ndarray.pxi"

include "methods/poisson.pxi"
include "methods/posterior.pxi"
include "methods/kbn.pxi"
include "methods/profile.pxi"
include "methods/feldman_cousins.pxi"
include "methods/sensitivity.pxi"
include "methods/gaussian.pxi"
include "methods/onoff.pxi"
include "methods/onoff_bayes.pxi"
include "methods/onoff_kbn.pxi"
include "methods/onoff_sensitivity.pxi"
include "methods/marginal.pxi"
include "methods/marginal_limits.pxi"
include "methods/marginal_feldman_cousins.pxi"
include "methods/gaussian_profile.pxi"
include "methods/uncertain_profile.pxi"
include "methods/uncertain.pxi"
include "methods/uncertain_sensitivity.pxi"
include "methods/binomial.pxi"
include "methods/binomial_belts.pxi"
include "methods/hardness.pxi"
include "methods/combined_bayes.pxi"
include "methods/combined_asymptotic.pxi"
include "methods/significance.pxi"
include "methods/likelihood.pxi"

include "runtime/columns.pxi"
include "runtime/tabulate.pxi"
include "runtime/interpolate.pxi"
include "runtime/operation.pxi"
include "runtime/combined.pxi"
