import pytest

from sklearn_imbalance_logit import OwenLimitLogisticRegression, SampleMinimaxClassifier


@pytest.fixture(params=[OwenLimitLogisticRegression, SampleMinimaxClassifier])
def Classifier(request):
    return request.param
