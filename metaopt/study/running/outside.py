"""`is_external_optimizer` under the name by which `metaopt.cli.userfile` imports it."""

from metaopt.study.running.external import is_external_optimizer as is_outside

__all__ = ["is_outside"]
