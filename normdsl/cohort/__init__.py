"""Cohort analysis: how a clinic's treatment changed from period to period."""
