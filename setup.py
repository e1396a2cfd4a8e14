"""Builds the Cython extensions. The metadata is in pyproject.toml."""

import hashlib
import os
import shutil
import subprocess
import sysconfig
from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# With no contraction into fused multiply-adds, every instruction set gives the same bits.
COMMON = {
    "unix": [
        *("-O3", "-fno-math-errno", "-fno-trapping-math", "-ffp-contract=off"),
        *("-g0", "-Wno-unused-function"),
    ],
    "msvc": ["/O2", "/fp:precise", "/std:c11"],
}
# A loop vectorises only once its formula is inlined whole.
FORCE_INLINE = {"unix": "inline __attribute__((always_inline))", "msvc": "__forceinline"}
AVX512 = ["-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl", "-mprefer-vector-width=512"]
# For each kernel module: the doubles in four vectors, and its flags on x86-64.
KERNELS = {
    "klucb.kernels.baseline": (8, {"unix": [], "msvc": []}),
    "klucb.kernels.avx2": (16, {"unix": ["-mavx2"], "msvc": ["/arch:AVX2"]}),
    "klucb.kernels.avx512": (32, {"unix": AVX512, "msvc": ["/arch:AVX512"]}),
}
# Flags that change the speed and no result. A compiler gets the set that it accepts, if any.
GCC = {
    # It would split a clamp into branches, and compute the formula once for each.
    "all": ["-fno-thread-jumps"],
    "kernels": [
        "-fno-loop-unroll-and-jam",  # would fuse two rounds of a sum into a scalar loop
        "-fno-inline-functions-called-once",  # would merge loops until registers run out
        "-fno-tree-loop-distribute-patterns",  # would copy whole vectors by halves
    ],
    # Interleaving a formula's chains pays with AVX2, but slows the AVX-512 divergence.
    "avx2": ["-fschedule-insns", "-fsched-pressure"],
}
CLANG = {
    "all": [
        "-fno-slp-vectorize",  # would pack one polynomial's terms into vectors, and wait for them
        *("-mllvm", "-x86-cmov-converter=false"),  # would make a bisection's selections branches
    ],
    "kernels": [
        "-fno-inline-functions",
        *("-mllvm", "-capture-tracking-max-uses-to-explore=1000"),  # keeps sums in registers
        *("-mllvm", "-unroll-full-max-count=8"),  # leaves a loop over 16 sums to the vectoriser
    ],
    # Its scheduler would save registers by running a formula's four vectors one after another.
    "avx2": ["-mllvm", "-misched-regpressure=false"],
    "avx512": ["-mllvm", "-enable-misched=false"],
}
X86 = sysconfig.get_platform().endswith(("x86_64", "amd64", "universal2"))
MACOS = sysconfig.get_platform().startswith("macosx")
NUMPY = Path(np.get_include()).parent


class BuildExtensions(build_ext):
    """Adds the flags of whichever compiler is in use, and builds on all cores."""

    def run(self) -> None:
        if self.inplace:  # numba finds klucb through the entry point in its metadata
            self.run_command("egg_info")
        for folder in "src", self.build_lib:  # an extension must not outlive its source
            for path in Path(folder).rglob(f"*{sysconfig.get_config_var('EXT_SUFFIX')}"):
                source = path.relative_to(folder).with_name(path.name.split(".")[0] + ".pyx")
                if not Path("src", source).exists():
                    path.unlink()
        super().run()

    def accepts(self, tuning: dict[str, list[str]]) -> bool:
        flags = [flag for part in tuning.values() for flag in part]
        command = [*self.compiler.compiler_so, *flags, "-fsyntax-only", "-xc", os.devnull]
        return subprocess.run(command, capture_output=True).returncode == 0

    def build_extensions(self) -> None:
        kind = "msvc" if self.compiler.compiler_type == "msvc" else "unix"
        self.parallel = self.parallel or os.cpu_count()
        tuning = next(filter(self.accepts, [GCC, CLANG]), {}) if kind == "unix" else {}
        for extension in self.extensions:
            extension.extra_compile_args = COMMON[kind] + tuning.get("all", [])
            if kind == "unix":
                extension.libraries = [*extension.libraries, "m"]
            if extension.name in KERNELS:
                lanes, flags = KERNELS[extension.name]
                for part in "kernels", extension.name.rpartition(".")[2]:
                    extension.extra_compile_args += tuning.get(part, [])
                for flag in flags[kind]:  # a macOS build may be for Arm at the same time
                    extension.extra_compile_args += ["-Xarch_x86_64"] * MACOS + [flag]
                extension.define_macros = [
                    *extension.define_macros,
                    ("KLUCB_LANES", str(lanes)),
                    ("CYTHON_INLINE", FORCE_INLINE[kind]),
                ]
        super().build_extensions()


def extension(source: Path) -> Extension:
    """The extension that one .pyx file makes."""
    return Extension(
        ".".join(source.relative_to("src").with_suffix("").parts),
        [source.as_posix()],
        include_dirs=[np.get_include(), "src/klucb/kernels"],
        library_dirs=[str(NUMPY / "lib"), str(NUMPY.parent / "random" / "lib")],
        libraries=["npyrandom", "npymath"],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION")],
    )


def folder_for_c() -> str:
    """A folder that changes with every declaration and with this file, and replaces the last.

    Cython misses some of the files that a module depends on, and would keep stale code.
    """
    paths = [*Path("src").rglob("*.pxd"), *Path("src").rglob("*.h"), Path("setup.py")]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(paths)))
    folder = Path("build", "cython", digest.hexdigest()[:12])
    for other in set(folder.parent.glob("*")) - {folder}:
        shutil.rmtree(other, ignore_errors=True)
    return str(folder)


if __name__ == "__main__":  # Cython's worker processes may import this file
    sources = [path for path in sorted(Path("src").rglob("*.pyx")) if X86 or "avx" not in path.stem]
    setup(
        cmdclass={"build_ext": BuildExtensions},
        ext_modules=cythonize(
            [extension(source) for source in sources],
            include_path=["src"],
            build_dir=folder_for_c(),
            nthreads=os.cpu_count(),
            compiler_directives={
                "language_level": 3,
                "auto_pickle": False,
                "autotestdict": False,
                "binding": False,  # builtin methods are the quickest to call
                "boundscheck": False,
                "cdivision": True,
                "cpow": True,
                "embedsignature": True,
                "embedsignature.format": "clinic",
                "freethreading_compatible": True,
                "initializedcheck": False,
                "wraparound": False,
            },
        ),
    )
