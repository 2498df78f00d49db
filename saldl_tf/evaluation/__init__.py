"""Measures methods: metrics, tables, figures and the report page."""
