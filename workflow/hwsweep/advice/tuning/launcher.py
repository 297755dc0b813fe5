"""A shell script that does what `advise --apply` does, without the time that Python takes.

It cannot hash files in that time, so it knows them by their inode, size and date.
"""

import os
import shlex
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from itertools import starmap
from pathlib import Path

from hwsweep.advice.applying import Plan, decide, local_node, offer_for
from hwsweep.advice.conditions import named_programs
from hwsweep.advice.document import Advice
from hwsweep.advice.saving import is_stream
from hwsweep.advice.tuning.wrappers import own_word
from hwsweep.errors import HwsweepError
from hwsweep.files import atomic_path, check_writable

_HEAD = "#!/bin/sh\n# Written by hwsweep tune, which may replace it.\n"
# /proc/cpuinfo takes 10 ms on some kernels, and nproc would answer with these variables.
_MACHINE = (
    '{ read -r cpu </sys/devices/system/cpu/modalias; } 2>/dev/null; echo "${cpu%:feature*}"; '
    "unset OMP_NUM_THREADS OMP_THREAD_LIMIT; exec nproc"
)
_RANKS = "${OMPI_COMM_WORLD_SIZE:-${PMI_SIZE:-${SLURM_STEP_NUM_TASKS:-1}}}"
# Each after a space, and in quotes if a shell would split or expand it.
_PRINT_ARGUMENTS = (
    'for word; do case $word in ""|*[!A-Za-z0-9_./:=,+@%-]*) '
    r"""printf " '"; printf %s "$word" | LC_ALL=C sed "s/'/'\\\\''/g"; printf "'";; """
    '*) printf " %s" "$word";; esac; done; echo'
)
# With those that were set during the tuning, these decide which thread does what.
_DECISIVE = (
    *("OMP_NUM_THREADS", "OMP_PROC_BIND", "OMP_PLACES", "OMP_SCHEDULE", "OMP_DYNAMIC"),
    *("OMP_THREAD_LIMIT", "OMP_NESTED", "OMP_MAX_ACTIVE_LEVELS", "OMP_CANCELLATION"),
)


def launcher_beside(saved: Path, command: Sequence[str]) -> Path:
    if is_stream(saved):
        return Path(f"{Path(own_word(command)).name}.tuned.sh")
    return saved.with_name(saved.name.removesuffix(".json").removesuffix(".tuned") + ".tuned.sh")


def require_replaceable(path: Path, command: Sequence[str]) -> None:
    if path.resolve() in named_programs(command).values():
        raise HwsweepError(f"The command runs {path}, so name another file with --launcher.")
    if os.path.lexists(path) and not _is_launcher(path):
        raise HwsweepError(
            f"{path} is not an earlier launcher, so it stays. Name another file with --launcher."
        )
    check_writable(path.resolve().parent)


def _is_launcher(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_HEAD)) == _HEAD.encode()


def write_launcher(
    path: Path, advice: Advice, command: Sequence[str], stdin: str | None, saved: Path | None = None
) -> None:
    """`saved` is the advice's file, with which the launcher can say how to check a command."""
    require_replaceable(path, command)
    with atomic_path(path.resolve()) as temporary:
        temporary.write_bytes(os.fsencode(_script(advice, command, stdin, saved)))
        # For all who may read it.
        mode = temporary.stat().st_mode
        temporary.chmod(mode | (mode & 0o444) >> 2)


def renew_launcher(advice: Advice, saved: Path, is_in_place: bool, command: Sequence[str]) -> Path:
    """After a check with another command. Advice in a new file gets a launcher of its own."""
    assert advice.tuning and advice.checked
    path = Path(advice.tuning.launcher or "")
    if not (is_in_place and _is_launcher(path)):
        path = launcher_beside(saved, command).absolute()
    write_launcher(path, advice, command, advice.checked.conditions.standard_input, saved)
    advice.tuning.launcher = str(path)
    return path


def _script(advice: Advice, command: Sequence[str], stdin: str | None, saved: Path | None) -> str:
    checked, always = decide(advice, command, stdin).plan, offer_for(advice, command).whole_process
    if advice.checked and advice.checked.environment_difference:
        always = Plan()
    lines = [
        "# Usage: THIS_FILE [PROGRAM ARGUMENTS]. Without any, it runs the command that was tuned.",
        f"[ $# -gt 0 ] || set -- {shlex.join(command)}",
    ]
    if checked or always:
        tests = _fitting_tests(advice, command)
        lines += ["", *_chain(tests), *_unless_why([], "The program runs as it is")]
    if checked and checked != always:
        rest = "Only the settings for the whole process apply" if always else "It runs as it is"
        lines += ["", "# These settings were checked for one command and input, and no other."]
        lines += _chain(_checked_tests(advice, checked, command, stdin))
        lines += _unless_why([*_how_to_check(advice, saved), *_exports(always.variables)], rest)
    return _HEAD + "\n".join([*lines, "", *_settings(checked or always), 'exec "$@"', ""])


def _how_to_check(advice: Advice, saved: Path | None) -> list[str]:
    """Lines that print a command to paste, which ends in the launcher's own arguments."""
    assert advice.checked
    file = str(saved.absolute()) if saved and not is_stream(saved) else "ADVICE.json"
    check = ["--check", advice.checked.check] if advice.checked.check else []
    start = shlex.join(["hwsweep", "advise", "--apply", file, "--verify", *check, "--"])
    said = shlex.quote(f"To check this command, run this with the same input:\n   {start}")
    return [f"printf %s {said} >&2", f"({_PRINT_ARGUMENTS}) >&2"]


def _fitting_tests(advice: Advice, command: Sequence[str]) -> dict[str, str]:
    """What has to hold for any of the settings, by the reason to give if it does not."""
    named, modules = named_programs(command), {Path(r.path) for r in advice.regions if r.path}
    programs = {*named.values(), *modules}
    # Behind a wrapper, the program is a later word.
    words = {
        number: word
        for number, word in enumerate(command, 1)
        if number == 1 or word == own_word(command) or named.get(word) in modules
    }
    is_named = f'[ "${{1##*/}}" = {shlex.quote(Path(command[0]).name)} ]'
    tuned = " with ".join(str(named.get(word, word)) for word in words.values())
    return {
        f"It was tuned for {tuned}": " && ".join([is_named, *starmap(_is_word, words.items())]),
        "Put this launcher before the MPI launcher": f'[ "{_RANKS}" = 1 ]',
        "It was tuned on other CPUs, or on another number of them": _prints_the_same(_MACHINE),
        "The program has changed since it was tuned": _are_unchanged(map(str, sorted(programs))),
    }


def _checked_tests(
    advice: Advice, plan: Plan, command: Sequence[str], stdin: str | None
) -> dict[str, str]:
    assert advice.checked
    conditions = advice.checked.conditions
    words = [f"[ $# = {len(command)} ]", *starmap(_is_word, enumerate(command, 1))]
    names = sorted(filter(str.isidentifier, {*_DECISIVE, *conditions.openmp} - {*plan.variables}))
    then = shlex.quote("|".join(conditions.openmp.get(name, "") for name in names))
    tests = {
        "The results were checked for other arguments": " && ".join(words),
        "The results were checked with other OMP_ variables": (
            f'[ "{"|".join(f"${{{name}-}}" for name in names)}" = {then} ]'
        ),
        "The results were checked with other standard input": _same_input(stdin),
    }
    # No shell can tell whether a pipe will bring anything, and srun and ssh always give one.
    if not stdin and advice.tuning and advice.tuning.reads_input:
        tests["It was checked without input. If it needs none, add </dev/null"] = (
            "[ ! -p /dev/stdin ] && [ ! -S /dev/stdin ]"
        )
    if conditions.files:
        tests["An input file has changed"] = _are_unchanged(conditions.files)
    if plan.regions:
        library = shlex.quote(str(local_node().builder.preload()))
        tests["The library in hwsweep's cache is gone"] = f"[ -r {library} ]"
    return tests


def _is_word(number: int, word: str) -> str:
    """A program is known by its file, unless the shell has a builtin of that name, like `true`."""
    given, program = f'"${{{number}}}"', named_programs([word]).get(word)
    if not program or "/" not in _printed(f"command -v -- {shlex.quote(word)}"):
        return f"[ {given} = {shlex.quote(word)} ]"
    found = given if "/" in word else f'"$(command -v -- {given})"'
    return f"[ {found} -ef {shlex.quote(str(program))} ]"


def _same_input(fingerprint: str | None) -> str:
    """As `standard_input` gives it. A pipe is kept in a file, so that it can be read twice."""
    if not fingerprint:
        return "{ [ ! -f /dev/stdin ] || [ ! -s /dev/stdin ]; }"
    if " " in fingerprint:
        return f"[ \"$(stat -Lc '%s %.9Y' /dev/stdin | tr -d .)\" = '{fingerprint}' ]"
    keep = 'kept=$(mktemp) && cat >"$kept" && exec <"$kept" && rm "$kept"'
    digest = f"[ \"$(sha256sum </dev/stdin)\" = '{fingerprint}  -' ]"
    return f"[ ! -t 0 ] && {{ [ -f /dev/stdin ] || {{ {keep}; }}; }} && {digest}"


def _are_unchanged(files: Iterable[str]) -> str:
    return _prints_the_same(
        f"LC_ALL=C exec stat -Lc '%i %s %.9Y' -- {shlex.join(files)} 2>/dev/null"
    )


def _prints_the_same(script: str) -> str:
    return f'[ "$({script})" = {shlex.quote(_printed(script))} ]'


def _printed(script: str) -> str:
    # It may be too long for an argument.
    done = subprocess.run(["/bin/sh"], input=os.fsencode(script), capture_output=True, check=False)
    return os.fsdecode(done.stdout).rstrip("\n")


def _chain(tests: Mapping[str, str]) -> list[str]:
    lines = [
        f"{'elif' if number else 'if'} ! {{ {test}; }}; then\n    why={shlex.quote(reason)}"
        for number, (reason, test) in enumerate(tests.items())
    ]
    return [*lines, "else\n    why=", "fi"]


def _unless_why(settings: list[str], outcome: str) -> list[str]:
    say = f'printf \'%s: %s. %s.\\n\' "$0" "$why" {shlex.quote(outcome)} >&2'
    return ['if [ -n "$why" ]; then', *(f"    {e}" for e in (say, *settings, 'exec "$@"')), "fi"]


def _exports(variables: Mapping[str, str]) -> list[str]:
    return [f"export {name}={shlex.quote(value)}" for name, value in variables.items()]


def _settings(plan: Plan) -> list[str]:
    lines = _exports(plan.variables)
    added = plan.recording(local_node(), None).environment({}) if plan.regions else {}
    for name, line in zip(added, _exports(added), strict=True):
        # The others are lists, to which the user may have added.
        lines.append(line if name.startswith("HWSWEEP_") else f'{line}"${{{name}:+:${name}}}"')
    return lines
