"""The country of phone numbers that have no country code."""

from probes.errors import UserError


def checked_region(region: str) -> str:
    import phonenumbers

    if region.upper() not in phonenumbers.SUPPORTED_REGIONS:
        raise UserError("The region must be a country's two letters, such as DE or US.")
    return region.upper()
