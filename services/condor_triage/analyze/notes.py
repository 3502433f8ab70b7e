"""What a run has to say about its input."""

from dataclasses import dataclass, field

from condor_triage.report.analysis import InputFile


@dataclass
class Notes:
    inputs: list[InputFile] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def warn(self, path: str, problem: str) -> None:
        self.warnings.append(f"{path}: {problem}")

    def skip(self, path: str, reason: str) -> None:
        """For a file that nobody expects to be read."""
        self.inputs.append(InputFile(path=path, content="skipped", note=reason))

    def refuse(self, path: str, problem: str) -> None:
        """For a file that the user may believe was read."""
        self.skip(path, problem)
        self.warn(path, problem)
