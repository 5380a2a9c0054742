"""Models of rewards and of propensities. scikit-learn and LightGBM load when one is fitted."""

from rankreplay.rewards.features import Features
from rankreplay.rewards.learners import LEARNERS, LambdaMart
from rankreplay.rewards.model import Cases, FittedRewards, RewardModel
from rankreplay.rewards.propensities import ChoiceModel, RankingModel

__all__ = [
    "LEARNERS",
    "Cases",
    "ChoiceModel",
    "Features",
    "FittedRewards",
    "LambdaMart",
    "RankingModel",
    "RewardModel",
]
