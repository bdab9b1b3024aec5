from ._fitness import Subset as Subset
from ._neighbors import NeighborsClassifier as NeighborsClassifier
from ._neighbors import NeighborsRegressor as NeighborsRegressor
from ._scorer import SubsetScorer as SubsetScorer
from ._selector import Selector as Selector
from ._selectors import FOMPA as FOMPA
from ._selectors import MPA as MPA
