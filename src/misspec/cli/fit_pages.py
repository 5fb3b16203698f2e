"""`misspec fit`: what it shows of one fit and its answers, and of a fit for each group."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from misspec.cli.fit_questions import Answer, Answers, Questions
from misspec.fitting.fit_result import Fit
from misspec.fitting.presentation.fit_panels import MOST_SMALL_PANELS, small_panels
from misspec.report.digits import alike, chance
from misspec.report.panels import Sheet
from misspec.report.phrases import counted, first_few
from misspec.report.sections import Alert, Section, TextTable
from misspec.report.shown import Illustrated
from misspec.report.terminal import as_text

_GROUPS_NAMED = 10
_ENDS = ("95% lower", "95% upper")


@dataclass(frozen=True)
class AnsweredFit(Illustrated):
    fit: Fit
    questions: Questions
    answers: Sequence[Answer]

    def section(self) -> Section:
        return self.fit.section(self.questions.method)

    def sheet(self) -> Sheet:
        return self.fit.sheet()

    def appendices(self) -> list[Section]:
        return [*self._answer_sections(), *self.fit.appendices()]

    def summary(self) -> str:
        return "\n\n".join(map(as_text, [self.section(), *self._answer_sections()]))

    def _answer_sections(self) -> list[Section]:
        nulls = [f"{null:g}" for _, null in self.questions.derived]
        derived, read = self.answers[: len(nulls)], self.answers[len(nulls) :]
        headings, sections = ("estimate", "std. error", *_ENDS), []
        if derived:
            rows = [(*_cells(a), n, chance(a.pvalue)) for a, n in zip(derived, nulls, strict=True)]
            table = TextTable(("quantity", *headings, "null", "p-value"), "<>>>>>>", rows)
            sections.append(Section("Derived quantities", table=table))
        if read:
            rows = [(*_cells(answer), answer.status) for answer in read]
            table = TextTable(("reading", *headings, "status"), "<>>>><", rows, _troubled(read))
            sections.append(Section("Read from the curve", table=table))
        return sections


@dataclass(frozen=True)
class FitsByGroup(Illustrated):
    """Each group has a label and a status. `places` has its batch and row."""

    formula: str
    by: str
    questions: Questions
    labels: Sequence[str]
    statuses: Sequence[str]
    answers: Answers
    places: Sequence[tuple[Fit, int]]

    def table(self) -> TextTable:
        tested = bool(self.questions.derived)
        rows = [
            [self.labels[k], a.parameter, *_in_full(a), *_test(a, tested), a.status]
            for k, a in zip(self.answers.fit.tolist(), self.answers.rows(), strict=True)
        ]
        headings = (
            self.by,
            "parameter",
            "value",
            "stderr",
            *_ENDS,
            *["p-value"] * tested,
            "status",
        )
        return TextTable(headings, "<<" + ">" * (4 + tested) + "<", rows)

    def section(self) -> Section:
        counts, alerts = Counter(self.statuses), []
        for status, count in (counts - Counter(ok=counts["ok"])).most_common():
            named = [
                name for name, own in zip(self.labels, self.statuses, strict=True) if own == status
            ]
            listed = first_few(named, _GROUPS_NAMED)
            alerts.append(Alert(status, f"{counted(count, 'fit')}: {listed}"))
        fact = f"One for each {self.by}; {counts['ok']:,} ok."
        if len(self.labels) > MOST_SMALL_PANELS:
            fact += f" The first {MOST_SMALL_PANELS} are drawn, troubled ones first."
        return Section(f"{counted(len(self.labels), 'fit')} of {self.formula}", [fact], alerts)

    def sheet(self) -> Sheet:
        order = sorted(range(len(self.labels)), key=lambda k: self.statuses[k] == "ok")
        shown = ((self.labels[k], *self.places[k]) for k in order[:MOST_SMALL_PANELS])
        return small_panels({label: fits[row] for label, fits, row in shown})

    def appendices(self) -> list[Section]:
        marked = _troubled(self.answers.rows())
        return [Section("Estimates", table=replace(self.table(), marked=marked))]


def _cells(answer: Answer) -> tuple[str, ...]:
    numbers = [answer.value, answer.stderr, answer.lower, answer.upper]
    return answer.parameter, *alike(numbers, answer.stderr)


def _in_full(answer: Answer) -> list[str]:
    return f"{answer.value:.7g} {answer.stderr:.3g} {answer.lower:.7g} {answer.upper:.7g}".split()


def _test(answer: Answer, tested: bool) -> list[str]:
    return [chance(answer.pvalue)] if tested else []


def _troubled(answers: Sequence[Answer]) -> frozenset[int]:
    return frozenset(k for k, answer in enumerate(answers) if answer.status != "ok")
