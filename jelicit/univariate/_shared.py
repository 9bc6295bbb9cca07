"""What this package offers of the shared floors. Its face can name only its own modules."""

from jelicit._judgements.judgements import Judgements as Judgements
from jelicit._judgements.loss import Fitted as Fitted
from jelicit._judgements.screen import Screened as Screened
from jelicit._judgements.screen import screen as screen
from jelicit._judgements.status import LimitRule as LimitRule
from jelicit._judgements.status import Status as Status
from jelicit._numerics.beta import betainc as betainc
from jelicit._numerics.beta import betaincinv as betaincinv
from jelicit._numerics.levenberg import levenberg_marquardt as levenberg_marquardt
from jelicit._numerics.solver import least_squares as least_squares
