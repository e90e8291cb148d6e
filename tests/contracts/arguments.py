"""Checks of argument handling: dtypes, broadcasting, containers, missing and invalid values."""

import inspect
import itertools
import math
import random
import re

import astropy.units as u
import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
import xarray as xr
from dask.callbacks import Callback

from countlimits.registry import FUNCTIONS
from countlimits.registry.domains import CONFIDENCE_DOMAINS

from .calls import Signature, list_signatures, list_typical_values

DTYPES = ["u1", "i1", ">i2", "<u2", "i4", ">u4", "i8", ">i8", "u8", "f2", ">f4", "f4", ">f8", "g"]
NON_REAL_VALUES = ["3", ["3"], 3 + 1j, [1j], np.datetime64("2020"), {}]
TRIAL_COUNT = 12


class Trial:
    """A valid scalar call, with one numeric argument selected to be varied."""

    def __init__(self, name, rng, argument_index):
        self.rng = rng
        self.signature = rng.choice(list_signatures(FUNCTIONS[name]))
        confidence_kind = rng.choice(list(CONFIDENCE_DOMAINS))
        self.domains = self.signature.get_domains(confidence_kind)
        self.keywords, self.candidates = self.signature.draw_call(rng, confidence_kind)
        self.name = list(self.keywords)[argument_index % len(self.keywords)]

    def draw_values(self, shape=(4,), name=None, other_arrays=None):
        """Return an array for an argument that is valid with the call's other values."""
        name, keywords = name or self.name, self.keywords | (other_arrays or {})
        usable = [
            value
            for value in self.candidates[name]
            if self.signature.is_usable(keywords | {name: value})
        ]
        return np.reshape(self.rng.choices(usable or [keywords[name]], k=math.prod(shape)), shape)

    def evaluate(self, value):
        return self.signature.evaluate(self.keywords | {self.name: value})

    def assert_matches_scalars(self, results, values, **other_arrays):
        """Assert that the results are those of scalar calls, and NaN where an argument is NaN."""
        columns = {self.name: values} | other_arrays
        arrays = np.broadcast_arrays(*columns.values())
        expected = np.full((len(results), *arrays[0].shape), np.nan)
        for index in np.ndindex(arrays[0].shape):
            call = {name: float(array[index]) for name, array in zip(columns, arrays, strict=True)}
            if not any(map(math.isnan, call.values())):
                expected[:, *index] = self.signature.evaluate(self.keywords | call)
        for result, reference in zip(results, expected, strict=True):
            assert np.shape(result) == reference.shape
            np.testing.assert_allclose(np.asarray(result, float), reference, rtol=1e-12, atol=0)


def generate_trials(name, count=TRIAL_COUNT):
    """Yield seeded trials, which vary each argument in turn."""
    rng = random.Random(name)
    for index in range(max(count, len(FUNCTIONS[name].arguments) + 1)):
        yield Trial(name, rng, index)


def is_representable(values, dtype):
    with np.errstate(all="ignore"):
        return np.array_equal(np.asarray(values).astype(dtype), values)


def check_scalars_give_python_floats(name):
    scalar_types = [float, np.float64, np.float32, np.float16, int, np.uint8, np.int64]
    for trial in generate_trials(name):
        value = trial.keywords[trial.name]
        for scalar_type in scalar_types:
            if is_representable(value, scalar_type):
                results = trial.evaluate(scalar_type(value))
                assert {type(result) for result in results} == {float}
                trial.assert_matches_scalars(results, value)
        trial.assert_matches_scalars(trial.evaluate(np.array(value)), value)


def check_any_dtype_and_layout_gives_float64(name):
    for trial in generate_trials(name):
        rng = trial.rng
        values = trial.draw_values(rng.choices([0, 1, 2, 2, 3, 3], k=rng.randint(1, 3)))
        expected = trial.evaluate(values)
        trial.assert_matches_scalars(expected, values)
        for dtype in (dtype for dtype in DTYPES if is_representable(values, dtype)):
            array = values.astype(dtype)
            unaligned = np.frombuffer(b"\0" + array.tobytes(), dtype, offset=1)  # and read-only
            layouts = [
                array,
                np.asfortranarray(array),
                np.repeat(array, 2, axis=-1)[..., ::2],
                array[::-1].copy()[::-1],
                unaligned.reshape(array.shape),
            ]
            argument = rng.choice(layouts)
            results = trial.evaluate(argument)
            assert all(type(x) is np.ndarray and x.dtype == np.float64 for x in results)
            np.testing.assert_allclose(results, expected, rtol=1e-12, atol=0)
            np.testing.assert_array_equal(argument, values)


def check_all_arguments_broadcast(name):
    for trial in generate_trials(name):
        rng, arrays = trial.rng, {}
        full_shape = rng.choices([1, 2, 3], k=3)
        for argument_name in rng.sample(list(trial.keywords), len(trial.keywords)):
            shape = [rng.choice([1, size, size]) for size in full_shape[rng.randint(0, 3) :]]
            arrays[argument_name] = trial.draw_values(shape, argument_name, arrays)
        convert = rng.choice([np.asarray, np.ndarray.tolist])
        results = trial.signature.evaluate({key: convert(array) for key, array in arrays.items()})
        trial.assert_matches_scalars(results, arrays.pop(trial.name), **arrays)


def check_nan_affects_only_its_element(name):
    for trial in generate_trials(name):
        values = trial.draw_values()
        values[trial.rng.randrange(values.size)] = np.nan
        trial.assert_matches_scalars(trial.evaluate(values), values)
        assert all(map(math.isnan, trial.evaluate(math.nan)))


def check_mask_is_preserved_and_masked_data_ignored(name):
    for trial in generate_trials(name):
        values = trial.draw_values((2, 2))
        mask = np.reshape(trial.rng.choices([False, True], k=4), (2, 2))
        results = trial.evaluate(np.ma.array(np.where(mask, -99.5, values), mask=mask))
        for result in results:
            np.testing.assert_array_equal(np.ma.getmaskarray(result), mask)
        filled = [result.filled(np.nan) for result in results]
        trial.assert_matches_scalars(filled, np.where(mask, np.nan, values))
        assert all(x is np.ma.masked or math.isnan(x) for x in trial.evaluate(np.ma.masked))


def check_pandas_preserves_labels_and_missing_values(name):
    for trial in generate_trials(name):
        values = trial.draw_values()
        dtypes = ["float64", "Float64", "double[pyarrow]"]
        if is_representable(values, np.uint8):
            dtypes += ["Int64", "UInt8", "int16[pyarrow]"]
        values[1] = np.nan
        series = pd.Series(values, index=list("dcba")).astype(trial.rng.choice(dtypes))
        for argument in (series, series.to_frame("counts")):
            results = trial.evaluate(argument)
            for result in results:
                assert type(result) is type(argument)
                assert all(a.equals(b) for a, b in zip(result.axes, argument.axes, strict=True))
            arrays = [result.to_numpy(float, na_value=np.nan).ravel() for result in results]
            trial.assert_matches_scalars(arrays, values)


def check_polars_series_is_preserved(name):
    for trial in generate_trials(name, 4):
        values = trial.draw_values()
        values[1] = np.nan
        results = trial.evaluate(pl.Series("counts", values, nan_to_null=True))
        assert all(type(result) is pl.Series for result in results)
        trial.assert_matches_scalars([result.to_numpy() for result in results], values)


def check_xarray_preserves_coordinates(name):
    for trial in generate_trials(name):
        values = trial.draw_values((2, 3))
        image = xr.DataArray(values, dims=("y", "x"), coords={"x": [10, 20, 30]})
        results = trial.evaluate(image)
        assert all(x.dims == image.dims and x.coords.equals(image.coords) for x in results)
        trial.assert_matches_scalars(results, values)


def check_dask_stays_lazy(name):
    for trial in generate_trials(name, 4):
        values = trial.draw_values((2, 3))
        lazy, computed_graphs = da.from_array(values, chunks=2), []
        with Callback(start=computed_graphs.append):
            results, wrapped = trial.evaluate(lazy), trial.evaluate(xr.DataArray(lazy))
        assert not computed_graphs
        assert all(isinstance(x, da.Array) for x in (*results, *(x.data for x in wrapped)))
        trial.assert_matches_scalars(da.compute(*results, scheduler="synchronous"), values)


def check_quantity_is_accepted_only_in_counts(name):
    for trial in generate_trials(name):
        values = trial.draw_values(trial.rng.choice([(), (3,)]))
        if trial.domains[trial.name].accepts_count_unit:
            trial.assert_matches_scalars(trial.evaluate(values * u.count), values)
        for unit in (u.m, u.count / u.s):
            with pytest.raises(ValueError, match=trial.name):
                trial.evaluate(values * unit)


def iterate_domains(name):
    """Yield (signature, valid call, argument name, domain) for each method and numeric argument."""
    function = FUNCTIONS[name]
    for method in function.methods or [None]:
        signature = Signature(name, method)
        for kind in CONFIDENCE_DOMAINS if function.sides else ["sigma"]:
            call = signature.make_typical_call(kind)
            for argument_name, domain in signature.get_domains(kind).items():
                if kind in ("sigma", argument_name):
                    yield signature, call, argument_name, domain


def check_invalid_value_error_has_name_index_and_count(name):
    for signature, call, argument, domain in iterate_domains(name):
        outside = math.nextafter(domain.low, -math.inf), math.nextafter(domain.high, math.inf)
        candidates = {*outside, -math.inf, math.inf, call[argument] + 0.5}
        for value in filter(domain.excludes, candidates):
            text = re.escape(repr(value).removesuffix(".0"))
            with pytest.raises(ValueError, match=rf"^{argument} must be .* {argument} is {text}\."):
                signature.evaluate(call | {argument: value})
            array = np.full((2, 3), call[argument])
            array[1, 1:] = value
            with pytest.raises(ValueError, match=rf"{argument}\[1, 1\] is {text} \(2 of 6 values"):
                signature.evaluate(call | {argument: array})


def check_domain_ends_give_numbers(name):
    for signature, call, argument, domain in iterate_domains(name):
        function = signature.function
        optional_names = [arg.name for arg in function.arguments[function.first_optional_index :]]
        has_default_options = all(function.options[k][0] == x for k, x in signature.options)
        # An option such as error_model only describes the optional arguments.
        if optional_names and argument not in optional_names and not has_default_options:
            continue
        for value in (domain.low, domain.high):
            keywords = call | {argument: float(value)}
            if not signature.find_violations(keywords):
                assert not any(map(math.isnan, signature.evaluate(keywords))), keywords


def check_constraint_violation_raises(name):
    for signature in list_signatures(FUNCTIONS[name]):
        call, domains = signature.make_typical_call(), signature.get_domains()
        first_names = "|".join(constraint.arguments[0] for constraint in signature.constraints)
        for constraint in signature.constraints:
            candidates = [
                [*list_typical_values(domains[key]), domains[key].low, domains[key].high]
                for key in constraint.arguments
            ]
            violations = (x for x in itertools.product(*candidates) if constraint.is_violated(*x))
            for values in itertools.islice(violations, 2):
                scalars = dict(zip(constraint.arguments, values, strict=True))
                with pytest.raises(ValueError, match=rf"^({first_names}) must be"):
                    signature.evaluate(call | scalars)
                arrays = {key: [call[key], value, call[key]] for key, value in scalars.items()}
                with pytest.raises(ValueError, match=rf"^({first_names}) must be .*\(1 of 3 val"):
                    signature.evaluate(call | arrays)


def check_non_real_value_error_has_name(name):
    signature = Signature(name)
    call = signature.make_typical_call()
    for argument, value in itertools.product(call, NON_REAL_VALUES):
        with pytest.raises((TypeError, ValueError), match=argument):
            signature.evaluate(call | {argument: value})


def check_defaults_match_registry(name):
    """Each trial's other arguments differ from their defaults, so that every default matters."""
    function = FUNCTIONS[name]
    choices = {"method": tuple(function.methods)} if function.methods else {}
    choices = {key: values[0] for key, values in (choices | dict(function.options)).items()}
    signature, parameters = Signature(name), inspect.signature(function.resolve()).parameters
    # A Python default of None marks an argument that must be omitted together with others.
    defaults = {
        key: value
        for key, value in signature.defaults.items()
        if key not in parameters or parameters[key].default is not None
    }
    for trial in generate_trials(name):
        for key, default in (defaults | choices).items():
            keywords = choices | trial.keywords | {key: default}
            arguments = {k: x for k, x in keywords.items() if k not in choices}
            if signature.is_usable(arguments):
                omitted = {k: x for k, x in keywords.items() if k != key}
                assert signature.evaluate(omitted) == signature.evaluate(keywords), key


def check_invalid_choice_and_shape_raise(name):
    signature = Signature(name)
    function, call = signature.function, signature.make_typical_call()
    if function.methods:
        with pytest.raises(ValueError, match=next(iter(function.methods))):
            signature.evaluate(call | {"method": "best"})
    for option, choices in function.options.items():
        if not isinstance(choices[0], bool):
            with pytest.raises(ValueError, match=option):
                signature.evaluate(call | {option: "best" if isinstance(choices[0], str) else -3})
    if len(call) > 1:
        with pytest.raises(ValueError, match=r"shape|broadcast"):
            signature.evaluate({key: [call[key]] * (2 + index) for index, key in enumerate(call)})


def check_swapped_confidence_error_has_hint(name):
    signature = Signature(name)
    for kind, value in [("level", 0.05), ("level", 90), ("alpha", 0.95)]:
        with pytest.raises(ValueError, match=r"level=0\.95"):
            signature.evaluate(signature.make_typical_call(kind) | {kind: value})


def check_exactly_one_confidence_is_required(name):
    signature = Signature(name)
    call = signature.make_typical_call()
    with pytest.raises((TypeError, ValueError), match=r"level.*sigma|sigma.*level"):
        signature.evaluate(call | {"level": 0.9})
    del call["sigma"]
    assert signature.evaluate(call | {"level": "90%"}) == signature.evaluate(call | {"level": 0.9})
    if default_sigma := signature.function.default_sigma:
        assert signature.evaluate(call) == signature.evaluate(call | {"sigma": default_sigma})
    else:
        with pytest.raises((TypeError, ValueError), match=r"level.*alpha.*sigma"):
            signature.evaluate(call)


_CHECKS = [
    check_scalars_give_python_floats,
    check_any_dtype_and_layout_gives_float64,
    check_all_arguments_broadcast,
    check_nan_affects_only_its_element,
    check_mask_is_preserved_and_masked_data_ignored,
    check_pandas_preserves_labels_and_missing_values,
    check_polars_series_is_preserved,
    check_xarray_preserves_coordinates,
    check_dask_stays_lazy,
    check_quantity_is_accepted_only_in_counts,
    check_invalid_value_error_has_name_index_and_count,
    check_domain_ends_give_numbers,
    check_non_real_value_error_has_name,
    check_invalid_choice_and_shape_raise,
]


def list_checks(functions):
    """Yield each check with the name of each function to which it applies."""
    for function in functions:
        checks = list(_CHECKS)
        if function.sides:
            checks += [
                check_swapped_confidence_error_has_hint,
                check_exactly_one_confidence_is_required,
            ]
        if any(signature.constraints for signature in list_signatures(function)):
            checks.append(check_constraint_violation_raises)
        if function.methods or function.options or Signature(function.name).defaults:
            checks.append(check_defaults_match_registry)
        yield from ((check, function.name) for check in checks)
