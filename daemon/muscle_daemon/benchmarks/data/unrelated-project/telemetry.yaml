language: python
donor:
  files:
    pyproject.toml: |
      [project]
      name = "payroll"
      dependencies = ["bankwire"]
    payroll/salaries.py: |
      def pay(outbox, slip):
          outbox.enqueue(slip.transfer, signed=True)
    payroll/bonuses.py: |
      def award(outbox, bonus):
          outbox.enqueue(bonus.transfer, signed=True)
  from_the_start: [pyproject.toml]
  history:
    - subject: Fix salaries that the bank rejects
      file: payroll/salaries.py
      before: slip.transfer)
      after: slip.transfer, signed=True)
    - subject: Fix bonuses that the bank rejects
      file: payroll/bonuses.py
      before: bonus.transfer)
      after: bonus.transfer, signed=True)
files:
  pyproject.toml: |
    [project]
    name = "telemetry"
    dependencies = []
  telemetry/buffer.py: |
    from collections import deque


    class Outbox:
        def __init__(self, size):
            self._samples = deque(maxlen=size)

        def enqueue(self, sample):
            self._samples.append(sample)
  telemetry/sensors.py: |
    def poll(outbox, sensors):
        for sensor in sensors:
            outbox.enqueue(sensor.reading)


    def is_faulty(sensor):
        return sensor.status == "fault"
from_the_start: [pyproject.toml, telemetry/buffer.py]
bugs:
  - kind: analyzer
    what: A string is compared by identity
    file: telemetry/sensors.py
    clean: sensor.status == "fault"
    planted: sensor.status is "fault"
