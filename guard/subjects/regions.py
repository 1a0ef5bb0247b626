"""The country of phone numbers that have no country code."""

from probes.errors import UserError


def checked_region(region: str) -> str:
    import phonenumbers

    if region.upper() not in phonenumbers.SUPPORTED_REGIONS:
        raise UserError("The region must be a country's two letters, such as DE or US.")
    return region.upper()


def international(phone: str, region: str) -> str:
    """Unchanged where it could be either a national number or one whose plus a spreadsheet dropped."""
    import phonenumbers

    def parsed(text: str) -> phonenumbers.PhoneNumber:
        try:
            return phonenumbers.parse(text, region)
        except phonenumbers.NumberParseException:
            return phonenumbers.PhoneNumber()

    form = phonenumbers.PhoneNumberFormat.INTERNATIONAL
    number, with_plus = parsed(phone), parsed(f"+{phone}" if phone[:1] in "123456789" else "")
    if phonenumbers.is_valid_number(with_plus):
        if with_plus.country_code == phonenumbers.country_code_for_region(region):
            number = with_plus
        elif phonenumbers.is_valid_number(number):
            return phonenumbers.format_number(number, form) if len(phone) <= 10 or not phone.isdigit() else phone
        else:
            return phone
    return phonenumbers.format_number(number, form) if phonenumbers.is_possible_number(number) else phone
