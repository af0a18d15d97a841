from tests.daemon.routing.conftest import shop

__all__ = ["shop"]
