"""Settings of the notifier."""

from condor_triage.config.section import Section


class NotifySettings(Section):
    pass


class SlackSettings(Section):
    pass


class EmailSettings(Section):
    pass


class AlertmanagerSettings(Section):
    pass


class WebhookSettings(Section):
    pass


class FluentdSettings(Section):
    pass
