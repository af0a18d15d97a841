import pytest

from tests.daemon.investigation.scripting import SHOP


@pytest.fixture
def shop(project):
    project.commit(
        SHOP
        | {
            "shop/mail.py": "def send_receipt(address):\n    return address\n",
            "tests/test_prices.py": "from shop.prices import tax_rate\n\nassert tax_rate\n",
        }
    )
    return project
