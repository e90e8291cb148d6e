"""Builds the compiled modules. Everything else is declared in pyproject.toml."""

import os
import sys
import sysconfig
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

KERNEL_DIRECTORY = Path("src/countlimits/_kernels")
MSVC = sysconfig.get_platform().startswith("win")

# No -ffast-math and no contraction: the kernels rely on the order of their operations.
# Without errno and traps, loops with square roots and choices in them can be vectorised.
FLAGS = ["/O2", "/fp:precise"] if MSVC else [
    "-O3", "-g0", "-fno-math-errno", "-fno-trapping-math", "-ffp-contract=off", "-fno-wrapv",
    "-DCYTHON_INLINE=inline __attribute__((always_inline))",
]  # fmt: skip
# Clang does not know these. GCC can't see that a batch has at least one lane, so it would report
# every buffer that one loop fills and the next reads.
GCC_FLAGS = [
    "-Wno-maybe-uninitialized",
    "--param=vect-max-version-for-alias-checks=64",
    "--param=vect-epilogues-nomask=0",
]
COMPILER = os.environ.get("CC") or sysconfig.get_config_var("CC") or ""
IS_GCC = not MSVC and "clang" not in COMPILER and sys.platform != "darwin"
if IS_GCC:
    FLAGS += GCC_FLAGS
# GCC takes a loop that it inlines after Cython's many error checks for cold code. The core is no
# faster with this flag, so only the other modules have it.
SMALL_MODULE_FLAGS = ["-fno-inline-functions-called-once"] if IS_GCC else []

# The core is built once for each of these, and the best is chosen when it is imported.
VARIANTS = {"baseline": []}
if sysconfig.get_platform() == "win-amd64":
    VARIANTS["avx2"] = ["/arch:AVX2"]
elif sysconfig.get_platform().endswith("x86_64") and "arm" not in os.environ.get("ARCHFLAGS", ""):
    VARIANTS["baseline"] = ["-msse4.2"]  # x86-64-v2, as NumPy requires. Selection needs its blends.
    VARIANTS["avx2"] = ["-mavx2", "-mfma"]
    VARIANTS["avx512"] = [  # The core has no use for BW, but Clang 14 crashes without it.
        "-mfma", "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl", "-mprefer-vector-width=512",
    ]  # fmt: skip

DIRECTIVES = {
    "language_level": 3,
    "boundscheck": bool(os.environ.get("COUNTLIMITS_BOUNDSCHECK")),
    "wraparound": False,
    "cdivision": True,
    "cpow": True,
    "infer_types": True,
    "freethreading_compatible": True,
}


def make_extension(name, source, flags=()):
    module = Extension(
        f"countlimits._kernels.{name}",
        [source.as_posix()],
        include_dirs=[numpy.get_include()],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_1_22_API_VERSION")],
    )
    (module,) = cythonize(module, build_dir=f"build/cython/{name}", compiler_directives=DIRECTIVES)
    # Only now, since cythonize carries a source's flags over to its next build.
    module.extra_compile_args = [*FLAGS, *flags]
    return module


selected_variant = os.environ.get("COUNTLIMITS_BUILD")
setup(
    packages=[*find_packages("src"), "countlimits.templates", "countlimits.specs"],
    package_dir={
        "": "src",
        "countlimits.templates": "templates",
        "countlimits.specs": "tables/specs",
    },
    include_package_data=False,
    package_data={
        "": ["py.typed", "*.pyi"],
        "countlimits.templates": ["**/*.j2", "**/*.css", "**/*.js"],
        "countlimits.specs": ["*.toml"],
    },
    ext_modules=[
        *(
            make_extension(f"core_{name}", KERNEL_DIRECTORY / "core.pyx", flags)
            for name, flags in VARIANTS.items()
            if selected_variant in (None, name)
        ),
        *(
            make_extension(pyx.stem, pyx, SMALL_MODULE_FLAGS)
            for pyx in sorted(KERNEL_DIRECTORY.glob("*.pyx"))
            if pyx.stem != "core"
        ),
    ],
    options={"build_ext": {"parallel": os.process_cpu_count()}},
)
