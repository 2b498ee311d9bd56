"""Token counts, prices and budgets for the JSON streams of coding-agent CLIs.

Each name is imported when it is first used.
"""

__version__ = "0.2.0"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from shimpipe.accounting.valuation import PricingFunction as PricingFunction
    from shimpipe.errors import PriceError as PriceError
    from shimpipe.library import Meter as Meter
    from shimpipe.library import Metered as Metered
    from shimpipe.price_refresh import RateSource as RateSource
    from shimpipe.price_refresh import RateStore as RateStore
    from shimpipe.price_refresh import current_estimates as current_estimates
    from shimpipe.price_refresh import refresh_estimates as refresh_estimates
    from shimpipe.pricing.cost import Cost as Cost
    from shimpipe.pricing.cost import Price as Price
    from shimpipe.pricing.cost import Rates as Rates
    from shimpipe.pricing.estimates import Estimates as Estimates
    from shimpipe.pricing.table import PriceTable as PriceTable
    from shimpipe.pricing.table import cost_usd as cost_usd
    from shimpipe.pricing.table import pinned_table as pinned_table
    from shimpipe.pricing.table import price_for as price_for
    from shimpipe.tokens import TokenUsage as TokenUsage
    from shimpipe.tokens import TokenWeights as TokenWeights
    from shimpipe.tokens import normalized_usage as normalized_usage
    from shimpipe.wire import Annotation as Annotation
    from shimpipe.wire import CostSource as CostSource
    from shimpipe.wire import ModelUsage as ModelUsage
    from shimpipe.wire import Summary as Summary
    from shimpipe.wire import merge_model_usage as merge_model_usage

_EXPORTS = {
    "accounting.valuation": ("PricingFunction",),
    "errors": ("PriceError",),
    "library": ("Meter", "Metered"),
    "price_refresh": ("RateSource", "RateStore", "current_estimates", "refresh_estimates"),
    "pricing.cost": ("Cost", "Price", "Rates"),
    "pricing.estimates": ("Estimates",),
    "pricing.table": ("PriceTable", "cost_usd", "pinned_table", "price_for"),
    "tokens": ("TokenUsage", "TokenWeights", "normalized_usage"),
    "wire": ("Annotation", "CostSource", "ModelUsage", "Summary", "merge_model_usage"),
}

if not TYPE_CHECKING:
    __all__ = [name for names in _EXPORTS.values() for name in names]

    def __getattr__(name: str) -> object:
        for module, names in _EXPORTS.items():
            if name in names:
                globals()[name] = getattr(__import__(f"shimpipe.{module}", fromlist=names), name)
                return globals()[name]
        raise AttributeError(f"module 'shimpipe' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
