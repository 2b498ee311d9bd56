"""Tells the user of `run`, as early as it is known, that a limit cannot stop the agent."""

import time

from shimpipe import agents
from shimpipe.agents.launch import Launch
from shimpipe.commands.metering import Metering
from shimpipe.terminal import say

RECORDS_DUE_SECONDS = 3
AFTERWARDS = "the limit can only be checked afterwards"


class Lookout:
    def __init__(self, metering: Metering, launch: Launch) -> None:
        self._meter, self._follower = metering.meter, metering.session.follower
        self._expects_records = self._expects_prices = bool(
            metering.budget and metering.budget.limits
        )
        self._without_records_since: float | None = None
        if self._expects_records and (notice := self._notice_at_start(launch)):
            self._expects_records = False
            say(notice)

    def check(self) -> None:
        verdict = self._meter.verdict
        if self._expects_prices and verdict and "unpriced_model" in verdict.reasons:
            self._expects_prices = False
            say("a model has no price, so --max-usd cannot hold it; see --model and --prices")
        if self._expects_records and self._records_are_overdue():
            self._expects_records = False
            say(f"the agent's records are not on this machine: {AFTERWARDS}")

    def _notice_at_start(self, launch: Launch) -> str | None:
        if launch.missing_flag:
            return f"no limit can hold an agent that prints no JSON; use {launch.missing_flag}"
        if self._follower is None:
            return f"--no-records leaves nothing to follow: {AFTERWARDS}"
        if launch.unfollowable:
            return f"{launch.unfollowable}: {AFTERWARDS}"
        if launch.provider is None:
            disk = self._follower.finder.disk
            layouts = [agents.part(provider, "layout") for provider in agents.PROVIDERS]
            if not any(disk.modified(root) for one in layouts for root in one.roots(disk)):
                return f"this machine has no agent records yet: until it has, {AFTERWARDS}"
        return None

    def _records_are_overdue(self) -> bool:
        if self._follower is None or self._follower.finder.found or not self._meter.in_turn:
            self._without_records_since = None
            return False
        now = time.monotonic()
        self._without_records_since = self._without_records_since or now
        return now - self._without_records_since > RECORDS_DUE_SECONDS
