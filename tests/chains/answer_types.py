"""Types that tests give as a `response_format`."""

from enum import Enum

from pydantic import BaseModel, Field


class Team(Enum):
    BILLING = "billing"
    TECH = "tech_support"


class Ticket(BaseModel):
    team: Team
    urgent: bool = Field(description="Whether it cannot wait")
