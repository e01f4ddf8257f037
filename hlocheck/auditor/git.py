"""Reading a git repository. Only plumbing that writes nothing is run."""

import os
import subprocess
from pathlib import Path

from hlocheck.auditor.versions import Change, is_simplifier, touched_files
from hlocheck.dsl.limits import MAX_CPP_BYTES
from hlocheck.dsl.source import read_text
from hlocheck.errors import InputError, Place

_PATHS = (":/*algebraic_simplifier.cc", ":/*algebraic_simplifier.h")
_TESTS = (":/*simplifier*test.cc", ":/*simplifier*.hlo")
# A hook sets these for its own repository, which need not be the one that is named.
_OVERRIDES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


class Repository:
    def __init__(self, folder: Path, reads_tests: bool = False) -> None:
        self._folder, self._reads_tests = folder, reads_tests
        self._environment = {name: value for name, value in os.environ.items() if name not in _OVERRIDES}
        self._environment |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1"}
        self._git(
            "rev-parse", "--git-dir", failure="this is not a git repository", hint="name one with --repo"
        )

    def _run(self, *arguments: str) -> subprocess.CompletedProcess[bytes]:
        command = ["git", "-C", str(self._folder), "-c", "core.fsmonitor=false", *arguments]
        try:
            return subprocess.run(
                command, capture_output=True, stdin=subprocess.DEVNULL, env=self._environment, check=False
            )
        except (OSError, ValueError) as error:
            raise InputError(f"cannot run git: {error}", "install it, or use --old and --new") from None

    def _git(self, *arguments: str, failure: str = "git failed", hint: str | None = None) -> str:
        run = self._run(*arguments)
        if run.returncode:
            cause = run.stderr.decode(errors="replace").strip().partition("\n")[0].removeprefix("fatal: ")
            raise InputError(f"{failure}: {cause}" if cause else failure, hint, Place(str(self._folder)))
        return run.stdout.decode("utf-8-sig", errors="replace")

    def commit(self, revision: str) -> str:
        failure, hint = (
            f"unknown revision `{revision}`",
            "give a commit or a branch of this repository, or fetch it",
        )
        resolve = "rev-parse", "--verify", "--quiet", "--end-of-options"
        named = self._git(*resolve, revision, failure=failure, hint=hint).strip()
        if named.startswith("^"):
            raise InputError(failure, hint, Place(str(self._folder)))
        return self._git(*resolve, f"{named}^{{commit}}", failure=failure, hint=hint).strip()

    def _blobs(self, commit: str | None) -> dict[str, str]:
        entries = self._git("ls-tree", "-r", "-z", "--full-tree", commit).split("\0") if commit else []
        rows = (entry.partition("\t") for entry in entries if "algebraic_simplifier." in entry)
        return {path: head.split()[2] for head, _, path in rows if is_simplifier(path)}

    def _text(self, blob: str) -> str:
        if int(self._git("cat-file", "-s", blob)) > MAX_CPP_BYTES:
            raise InputError(
                f"a simplifier in this repository is past the limit of {MAX_CPP_BYTES:,} bytes", "split it"
            )
        return self._git("cat-file", "blob", blob)

    def simplifiers(self, commit: str) -> dict[str, str]:
        """The text of each, by its path."""
        return {path: self._text(blob) for path, blob in self._blobs(commit).items()}

    def _tests(self, command: str, *revisions: str) -> str:
        """A diff with all their lines, so that each module stands whole."""
        options = "-p", "-U1000000", "--no-ext-diff", "--no-textconv", "--no-color"
        return self._git(command, *options, *revisions, "--", *_TESTS) if self._reads_tests else ""

    def of_commit(self, commit: str) -> Change:
        """Against its first parent."""
        head, _, message = self._git("cat-file", "commit", commit).partition("\n\n")
        parent = next((line.split()[1] for line in head.split("\n") if line.startswith("parent ")), None)
        if parent and self._run("cat-file", "-e", parent).returncode:
            hint = "the clone is shallow: run `git fetch --deepen 1`"
            raise InputError(f"the parent of {commit[:10]} is missing", hint, Place(str(self._folder)))
        files = touched_files(self._blobs(parent), self._blobs(commit), self._text)
        tests = self._tests("diff-tree", *([parent] if parent else ["--root", "--no-commit-id"]), commit)
        return Change(files, commit, message.strip().partition("\n")[0], tests)

    def of_range(self, first: str, last: str) -> Change:
        """What `last` did since the two parted, as in a pull request; or the way back, if it is older."""
        base = self._run("merge-base", first, last).stdout.decode().strip()
        start = first if base in ("", last) else base
        files = touched_files(self._blobs(start), self._blobs(last), self._text)
        return Change(files, diff=self._tests("diff-tree", start, last))

    def commits_in(self, first: str, last: str) -> list[str]:
        """Those that touch a simplifier, oldest first. A merge would repeat the commits that it brings in."""
        options = "--reverse", "--topo-order", "--no-merges", "--full-history"
        return self._git("rev-list", *options, last, f"^{first}", "--", *_PATHS).split()

    def of_work_tree(self) -> Change:
        failure, hint = "there is no work tree", "name a commit, or give --patch"
        top = Path(self._git("rev-parse", "--show-toplevel", failure=failure, hint=hint).removesuffix("\n"))
        listed = self._git(
            "ls-files", "-z", "--full-name", "--cached", "--others", "--exclude-standard", "--", *_PATHS
        )
        paths = [path for path in listed.split("\0") if is_simplifier(path) and (top / path).is_file()]
        now = {path: read_text(top / path, MAX_CPP_BYTES) for path in paths}
        return Change(
            touched_files(self.simplifiers(self.commit("HEAD")), now), diff=self._tests("diff-index", "HEAD")
        )
