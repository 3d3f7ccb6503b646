"""Run chapters through papermill."""
