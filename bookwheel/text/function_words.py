"""Each language's commonest words: they give a language away, and say little about a topic."""

_LISTS = {
    "en": """a about after all also am an and any are as at be been before being between both but by can
        could did do does doing during each for from had has have having he her here him his how i if in
        into is it its me my no nor not of on or our please she should so some such than that the their them
        then there these they this those through to too us very was we were what when where whether which
        while who whom whose why will with would you your i'm i've it's that's there's what's who's where's
        how's""",
    "de": """aber als am an auch auf aus bei bin bis das dass dem den der des die diese du durch ein eine
        einem einen einer eines er es für gibt haben hat hatte ich ihr im in ist kann mein meine mit nach
        nicht noch oder sein sich sie sind so über um und vom von wann war warum was welche welcher welches
        wenn wer werden wie wir wird wo wurde wurden zu zum zur""",
    "fr": """à au aux avec ce ces cette combien comment d dans de des du elle elles en est et été être il
        ils je l la le les leur mais mon ne nous on ont ou où par pas pour pourquoi qu quand que quel quelle
        quels qui quoi sa se ses son sont sur un une vous""",
    "es": """a al como cómo con cuál cuando cuándo cuánto cuántos de del donde dónde el él ella en era es
        esta está están este fue ha han hay la las le lo los más me mi muy no o para pero por que qué quién
        se ser si son su sus también un una y yo""",
    "it": """a ai al alla anche che chi ci come con cosa da dal dei del della delle di dove e è gli ha hanno
        i il in io l la le lo ma mi nel nella non o per perché più quale quando quanto questa questo si sono
        su sul un una""",
    "pt": """a à ao aos as com como da das de do dos e é ela ele em está estão eu foi já mais mas na não nas
        no nos o onde os ou para pela pelo por qual quando que quem são se ser seu sua também tem um uma
        você""",
    "nl": """aan als bij dan dat de deze die dit door een en er hebben heeft het hij hoe ik in is je kan
        maar met mijn naar niet of om ook op te tot uit van voor waar waarom wanneer was wat we welke werd
        wie worden wordt ze zijn""",
    "sv": """att av de den det du där efter eller en ett från för han har hon hur i inte jag kan med men när
        och också om på sig ska som till vad var varför vem vi vid vilken är""",
    "da": """af at blev de den der det du efter eller en er et for fra han har hun hvad hvem hvilken hvor
        hvordan hvornår i ikke jeg kan med meget men noget og også om på sig skal som til ud var ved vi""",
    "no": """at av ble de den der det du eller en er et etter for fra han har hun hva hvem hvilken hvor
        hvordan i ikke jeg kan med men mye noe når og også om på seg skal som til ut var ved vi å""",
    "fi": """ei eivät että he hän ja jo joka jos kanssa kuin kuinka kuka kun me mikä miksi milloin minä
        missä miten mitä mukaan mutta myös ne niin ole oli olla on ovat se sekä sen tai tämä vain voi""",
    "pl": """a ale być był była co czy dla dlaczego do gdzie i jak jaki jako jest już kiedy kto która które
        który lub na nie o od oraz po przez przy są się tak tego to tym w z za ze że""",
    "cs": """a aby ale by byl byla co do i jak jako je jeho jsem jsou k kde kdo kdy když která které který
        na nebo o od po pro proč při s se také tak to u v ve z za ze že""",
    "hu": """a az azt be csak de egy el és ez ezt fel ha hogy hogyan hol is kell ki lehet már meg még mert
        mi miért mikor mint nem pedig sem után vagy van vannak volt""",
    "ro": """a acest această al ale au care ce cine cu cum când dar de despre din este fost în la lui mai nu
        o pe pentru prin sau se sunt să și şi un unde unei unui""",
    "tr": """ama bir bu çok da daha de değil en gibi hangi her için ile ise kaç kadar ki kim mi mı nasıl ne
        neden nedir nerede o olan olarak sonra şu var ve veya""",
    "ca": """a al als amb aquest aquesta com de del dels el els en és està hi i l la les més no on per però
        quan que què qui són també un una va""",
    "id": """ada adalah akan apa atau bagaimana berapa dalam dan dapat dari dengan di ini itu juga kami
        kapan karena ke mana oleh pada saya sebagai siapa sudah telah tidak untuk yang""",
    "ru": """а без бы был была были было в во все вы где да для до его ее её если же за и из или их к как
        какая какие каким какой каком когда кто ли мы на не но о об он она они от по почему при с сколько со
        так то у что это я""",
    "el": """από για δεν είναι η ή θα και με μια να ο οι όταν ποια ποιο ποιος πότε που πού πώς σε στα στη
        στην στο στον τα τη την της τι το τον του των ένα""",
    "ar": """أن أو أي أين إلى إن التي الذي بين ثم على عن في قد كان كانت كم كيف لا لم لماذا ما ماذا متى مع من
        هذا هذه هل هو هي و""",
    "fa": "آن از است این با برای به بود چه چرا در را شد شده کجا که یک هم و",
    "hi": "और इस एक कब कहाँ का कि किस की के कैसे को कौन क्या था थी थे ने पर में यह से है हैं",
}

FUNCTION_WORDS = {language: frozenset(words.casefold().split()) for language, words in _LISTS.items()}
