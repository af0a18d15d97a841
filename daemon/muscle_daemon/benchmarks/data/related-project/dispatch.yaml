language: python
donor:
  files:
    pyproject.toml: &manifest |
      [project]
      name = "parcels"
      dependencies = ["courierkit"]
    parcels/labels.py: |
      from courierkit import broker


      def request_label(parcel):
          broker.publish_event("labels", parcel.id, durable=True)
    parcels/pickups.py: |
      from courierkit import broker


      def request_pickup(parcel):
          broker.publish_event("pickups", parcel.id, durable=True)
  from_the_start: [pyproject.toml]
  history:
    - subject: Fix label requests being lost when the broker restarts
      file: parcels/labels.py
      before: parcel.id)
      after: parcel.id, durable=True)
    - subject: Fix pickups being lost when the broker restarts
      file: parcels/pickups.py
      before: parcel.id)
      after: parcel.id, durable=True)
files:
  pyproject.toml: *manifest
  parcels/returns.py: |
    from courierkit import broker


    def request_return(parcel):
        parcel.state = "returning"
        broker.publish_event("returns", parcel.id, durable=True)
  parcels/customs.py: |
    from courierkit import broker


    def declare(parcel):
        broker.publish_event("customs", parcel.id, durable=True)


    def is_heavy(parcel):
        return parcel.grams > 30_000
from_the_start: [pyproject.toml, parcels/customs.py]
bugs:
  - kind: recurring
    what: An event is not durable, as was fixed twice in a sister project
    file: parcels/returns.py
    clean: parcel.id, durable=True)
    planted: parcel.id)
