"""What a column's name says about its values."""

import re

_ID = re.compile(
    "key|pk|idx|ssn|iban|imei|passport"
    "|(uu|gu|row|user|cust|customer|client|member|patient|account|order|item|product)id"
)
_PERSON = re.compile(
    "user|cust(omer)?|client|member|patient|acc(oun)?t|person|employee|student|card|device|wallet|ip"
)
# Unlike a card or a device, these are never a kind of thing.
_SOMEONE = re.compile(
    "user|cust(omer)?|client|member|patient|person|employee|student|holder|owner|staff|cashier|clerk"
    "|agent|driver|doctor|physician|surgeon|nurse|teacher|officer|manager|seller|buyer|author|rep"
    "|salesperson|technician"
)
# A number under such a name is often that person's age, or a count of such people or of visits.
_MEASURED_SOMEONE = re.compile(
    "patient|person|student|holder|owner|staff|driver|doctor|physician|surgeon|nurse|teacher"
)
_DONE_BY = re.compile("(created|updated|approved|handled|served|sold|reviewed) by")
_MEASURE = re.compile(
    "days|weeks|months|years|age|amount|count|length|score|rate|since|time|fee|num"
)
_NAME = re.compile("name|surname|username|first|last|full|email|address|phone")
_PLACE_OR_KIND = re.compile(
    "area|city|region|country|store|branch|product|item|model|type|category"
)
_NUMBER = re.compile("no|nr|num|number|phone")
_CODE = re.compile("code|zip|zipcode|postal|plz|postcode|category|type|sku")
_ROW_COUNTER = re.compile("(row|line) ?(no|nr|num|number)?|rank")
# A name's words end before a digit, so md and sha stand for md5 and sha256.
_OF_AN_EDIT = re.compile(
    "revision|rev|version|etag|checksum|hash|hashdiff|md|sha"
    "|last|updated|modified|changed|at|time|timestamp|ts"
)
# The second and third are what pandas calls its index in Parquet and in CSV.
_BOOKKEEPING = re.compile(r"index|index level \d+|unnamed \d+|groups?|fold|sample weights?")


class ColumnName:
    """A name as its words, as in customer_id, CustomerID or zip5."""

    def __init__(self, name: str) -> None:
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z0-9])", " ", name)
        self.words: list[str] = re.findall(r"[^\W_]+", spaced.lower()) or [""]
        self.phrase = " ".join(self.words)

    @property
    def is_bookkeeping(self) -> bool:
        return bool(_BOOKKEEPING.fullmatch(self.phrase))

    @property
    def may_count_rows(self) -> bool:
        return bool(_ROW_COUNTER.fullmatch(self.phrase))

    @property
    def changes_with_edits(self) -> bool:
        """As in revision_id, content_hash or updated_at."""
        return any(map(_OF_AN_EDIT.fullmatch, self.words))

    @property
    def is_id(self) -> bool:
        if self.words[-1] == "id" or _ID.fullmatch(self.words[-1]):
            return True
        # The days since an ID card was renewed are a measurement.
        return "id" in self.words and not any(map(_MEASURE.fullmatch, self.words))

    @property
    def is_someone(self) -> bool:
        """As in cashier or approved_by. Not type_of_customer, or a browser's user_agent."""
        return bool(_SOMEONE.fullmatch(self.phrase) or _DONE_BY.fullmatch(self.phrase))

    @property
    def may_measure_someone(self) -> bool:
        return bool(_MEASURED_SOMEONE.fullmatch(self.phrase))

    @property
    def identifies_someone(self) -> bool:
        """As in driver_id, cashier_name, surname or a bare ID."""
        if self.phrase in ("id", "surname", "username", "first name", "last name", "full name"):
            return True
        if len(self.words) == 1:
            return self.phrase.endswith("id") and bool(_SOMEONE.fullmatch(self.phrase[:-2]))
        is_key = self.words[-1] in ("id", "name", "code") or self.ends_in_number
        return is_key and bool(_SOMEONE.fullmatch(self.words[-2]))

    @property
    def ends_in_number(self) -> bool:
        return bool(_NUMBER.fullmatch(self.words[-1]))

    @property
    def ends_in_code(self) -> bool:
        last = next((word for word in reversed(self.words) if not word.isdigit()), "")
        return bool(_CODE.fullmatch(last) or _NUMBER.fullmatch(last))

    @property
    def ends_in_name(self) -> bool:
        return bool(_NAME.fullmatch(self.words[-1]))

    @property
    def is_personal(self) -> bool:
        """As in customer_email, but not product_name."""
        words = self.words
        if len(words) > 1 and self.ends_in_number:
            words = words[:-1]  # customer_no counts as customer
        return all(_PERSON.fullmatch(word) or _NAME.fullmatch(word) for word in words)

    @property
    def mentions_person(self) -> bool:
        return any(_PERSON.fullmatch(word.removesuffix("id")) for word in self.words)

    @property
    def mentions_place_or_kind(self) -> bool:
        return any(map(_PLACE_OR_KIND.fullmatch, self.words))
