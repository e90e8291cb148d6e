"""Protection of a command's input files from its own output."""

from countlimits._io.atomic_write import PathLike, expand_user

__all__ = ["check_output_is_not_input"]


def check_output_is_not_input(output: PathLike, **inputs: PathLike | None) -> None:
    """Raise if writing `output` would replace an input, or add a file to an input directory.

    Paths are compared by file identity, so symbolic links, hard links and differences of letter
    case on a case-insensitive file system are detected.

    Parameters
    ----------
    output : path
        The file or directory to be written.
    **inputs : path or None
        The files or directories that are read, keyed by the role that an error message names, as
        in ``input=...`` and ``template=...``. None and paths that don't exist are ignored.

    Raises
    ------
    ValueError
        If `output` is one of `inputs`, or is inside one.
    """
    output_path = expand_user(output)
    for role, source in inputs.items():
        if source is None or not (input_path := expand_user(source)).exists():
            continue
        if output_path.exists() and output_path.samefile(input_path):
            raise ValueError(
                f"{output_path} is the {role}, which is never overwritten. Choose another output."
            )
        if input_path.is_dir() and input_path.resolve() in output_path.resolve().parents:
            raise ValueError(
                f"{output_path} is inside the {role} directory {input_path}, which is never "
                "modified. Choose another output."
            )
