import pytest


@pytest.fixture(params=["interpreter", "native"])
def engine(request):
    return request.param
