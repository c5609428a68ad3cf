"""The shape of the paper's table: its columns, their English names, and aggregates for its five periods."""

from typing import Final

PERIOD_STARTS: Final = ("2020-05-13", "2020-06-04", "2020-12-10", "2021-01-11", "2021-02-09")
LAST_ADMISSION: Final = "2021-03-04"
CASES: Final = (397, 426, 557, 459, 153)

# English name: the column, and the percentage of cases treated in each period.
CONTROLS: Final = {
    "Omeprazole": ("омепразол_stat_control", (44, 57, 79, 72, 67)),
    "Nadroparin calcium": ("надропарин кальция_stat_control", (44, 50, 71, 84, 37)),
    "Esomeprazole": ("эзомепразол_stat_control", (36, 45, 68, 64, 56)),
    "Amlodipine": ("амлодипин_stat_control", (40, 40, 47, 49, 49)),
    "Ambroxol": ("амброксол_stat_control", (45, 51, 48, 38, 23)),
    "Domperidone": ("домперидон_stat_control", (24, 33, 51, 46, 31)),
    "Mebrofenin": ("меброфенин_stat_control", (23, 33, 51, 46, 31)),
    "Technetium": ("технеций_stat_control", (23, 33, 51, 46, 31)),
    "Mometasone": ("мометазон_stat_control", (23, 33, 51, 46, 31)),
    "Bisoprolol": ("бисопролол_stat_control", (34, 33, 38, 40, 37)),
    "Dexamethasone": ("дексаметазон_stat_control", (11, 22, 59, 46, 35)),
    "Hydrochlorothiazide": ("гидрохлоротиазид_stat_control", (34, 32, 35, 41, 45)),
    "Hydroxychloroquine": ("гидроксихлорохин_stat_control", (77, 76, 6, 2, 1)),
    "Rabeprazole": ("рабепразол_stat_control", (25, 31, 38, 36, 44)),
    "Enoxaparin sodium": ("эноксапарин натрия_stat_control", (50, 40, 30, 17, 4)),
    "Perindopril": ("периндоприл_stat_control", (20, 25, 35, 37, 33)),
    "Acetylcysteine": ("ацетилцистеин_stat_control", (15, 9, 33, 33, 43)),
    "Azithromycin": ("азитромицин_stat_control", (51, 56, 5, 2, 1)),
    "Valsartan": ("валсартан_stat_control", (19, 21, 25, 27, 30)),
    "Methylprednisolone": ("метилпреднизолон_stat_control", (8, 15, 28, 41, 23)),
    "Loratadine": ("лоратадин_stat_control", (9, 5, 35, 31, 29)),
    "Chloroquine": ("хлорохин_stat_control", (39, 42, 5, 2, 1)),
    "Sodium chloride": ("натрия хлорид_stat_control", (8, 4, 31, 26, 26)),
    "Indapamide": ("индапамид_stat_control", (11, 13, 24, 24, 21)),
    "Prednisolone": ("преднизолон_stat_control", (2, 2, 19, 48, 6)),
    "Atorvastatin": ("аторвастатин_stat_control", (12, 18, 20, 16, 18)),
    "Dextran": ("декстран_stat_control", (5, 2, 27, 24, 26)),
    "Lisinopril": ("лизиноприл_stat_control", (12, 14, 18, 20, 16)),
    "Losartan": ("лозартан_stat_control", (17, 10, 14, 16, 19)),
    "Transfusion": ("трансфузия_dinam_control", (5, 6, 5, 6, 5)),
    "Oxygen therapy": ("оксигенотерапия_dinam_control", (15, 12, 11, 12, 6)),
    "NIV": ("НИВЛ_dinam_control", (2, 1, 3, 3, 1)),
    "MV": ("ИВЛ_dinam_control", (14, 9, 7, 7, 3)),
}

# English name: the column, its median in each period, and the percentage missing in each.
FACTS: Final = {
    "Temperature": ("Температура_dinam_fact", (36.7, 36.6, 36.6, 36.6, 36.6), (93, 94, 5, 5, 3)),
    "Lymphocytes#": ("Лимфоциты#_dinam_fact", (1.54, 1.5, 1.49, 1.6, 1.47), (14, 13, 11, 11, 11)),
    "AST": ("АСТ_dinam_fact", (33.6, 33.0, 27.0, 26.5, 24.8), (22, 21, 16, 18, 16)),
    "HR": ("ЧСС_dinam_fact", (75.0, 75.0, 72.0, 72.0, 69.0), (20, 22, 17, 16, 21)),
    "RR": ("ЧДД_dinam_fact", (18.0, 18.0, 18.0, 18.0, 18.0), (14, 15, 10, 11, 10)),
    "Total bilirubin": ("Билирубин общий_dinam_fact", (9.5, 8.5, 7.3, 7.69, 7.7), (33, 33, 26, 36, 37)),
    "MPV": ("MPV- Средн.объем тромбоцитов_dinam_fact", (8.2, 8.5, 10.0, 10.1, 10.5), (14, 13, 11, 11, 12)),
    "PCT": ("PCT- Тромбокрит_dinam_fact", (0.207, 0.212, 0.23, 0.24, 0.27), (14, 13, 11, 11, 12)),
    "Lymphocytes%": ("Лимфоциты%_dinam_fact", (27.3, 26.1, 17.7, 17.9, 16.8), (14, 13, 11, 11, 11)),
    "Decreased consciousness": ("снижение_сознания_dinam_fact", (0.0, 0.0, 0.0, 0.0, 0.0), (0, 0, 0, 0, 0)),
    "CT severity": ("Cтепень тяжести по КТ_dinam_fact", (5.0, 5.0, 5.0, 4.0, 4.0), (0, 0, 0, 0, 0)),
    "Lactate dehydrogenase": (
        "Лактатдегидрогеназа_dinam_fact",
        (262.0, 262.0, 289.0, 281.0, 278.0),
        (41, 32, 22, 26, 21),
    ),
    "PDW": (
        "PDW- Индекс расп.по объему тр._dinam_fact",
        (19.1, 19.1, 12.8, 12.9, 12.0),
        (15, 13, 11, 11, 12),
    ),
    "Age": ("age_stat_fact", (60.0, 61.0, 64.0, 66.0, 63.0), (0, 0, 0, 0, 0)),
}
