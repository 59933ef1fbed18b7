from scripts.fit_typing.examples import evidence_examples
from scripts.fit_typing.studies import Invented


def test_the_networks_can_still_be_fitted_through_the_packages_nodes():
    assert len(evidence_examples(Invented.numbered(0))) > 0
