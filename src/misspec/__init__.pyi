from . import models as models
from . import studies as studies
from .covariance.dependent import HAC as HAC
from .covariance.resampling import Bootstrap as Bootstrap
from .errors import FitError as FitError
from .errors import FitWarning as FitWarning
from .errors import InputError as InputError
from .errors import MisspecError as MisspecError
from .fitting.api import fit as fit
from .fitting.api import fit_many as fit_many
from .fitting.comparison import compare as compare
from .fitting.fit_result import Fit as Fit
from .integrations.scipy import curve_fit as curve_fit
from .periods.find import find_period as find_period
from .periods.power import periodogram as periodogram
from .periods.prior import Prior as Prior
from .periods.prior import load_prior as load_prior
from .periods.result import PeriodResult as PeriodResult
from .report.html import write_report as write_report
from .studies.monte_carlo import study as study
from .survey.many_periods import find_periods as find_periods
from .survey.many_periods import write_periods as write_periods
from .survey.partition import PeriodFinder as PeriodFinder
from .survey.training import learn_prior as learn_prior
from .weights.published import LongAdaptive as LongAdaptive
from .weights.published import LongGrouped as LongGrouped

__version__: str
