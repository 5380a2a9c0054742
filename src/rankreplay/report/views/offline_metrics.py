"""The offline metrics' names and formats."""

from rankreplay.report import numbers

NAMES = {
    "auc": "AUC",
    "request_auc": "Per-request AUC",
    "top_slot_auc": "Top-slot AUC",
    "partial_auc": "Partial AUC",
    "ndcg": "NDCG",
    "mrr": "MRR",
    "log_loss": "Log loss",
    "rig": "RIG",
    "normalised_entropy": "Normalised entropy",
    "prediction_error": "Prediction error",
    "mse": "MSE",
    "nmse": "NMSE",
    "mae": "MAE",
}


def value_format(metric: str) -> numbers.Format:
    return numbers.lift if metric == "prediction_error" else numbers.metric


def change_format(metric: str) -> numbers.Format:
    return numbers.points if metric == "prediction_error" else numbers.change
