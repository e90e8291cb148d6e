"""Installed as countlimits.templates. This file lets an editable install find the directory."""
