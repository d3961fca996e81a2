"""Pairs the machine's answers with people's verdicts for periods, whichever came first.

People are asked more often after some answers, so a period's sample cannot be read without them.
"""

from scalstream.engine.labelling.watch_cases import AllCases
from scalstream.engine.machine.questions import Questions
from scalstream.engine.state.period_log import CaseOutcome, PeriodLog, TimedAnswer


def pair_answers(log: PeriodLog, questions: Questions, cases: AllCases) -> None:
    for watch, fingerprint in log.texts:
        answer = questions.of(watch).answers.get(fingerprint)
        case = cases[watch].by_fingerprint.get(fingerprint)
        if answer and case and case.requests:
            timed = TimedAnswer(answer.hour, answer.cell, answer.outcome)
            log.outcomes[case.number] = CaseOutcome(case.score, case.ranker, case.votes, timed)
